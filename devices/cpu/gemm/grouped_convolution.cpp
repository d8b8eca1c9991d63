#include "devices/cpu/gemm/grouped_convolution.hpp"

#include "devices/cpu/gemm/convolution_geometry.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// For each group, a matmul whose rows are the windows, with a segment for each tap.
class Grouped final : public Algorithm {
 public:
  explicit Grouped(const Convolution& geometry)
      : images_(undilated(geometry.window)),
        groups_(geometry.groups),
        in_(geometry.window.in_channels() / groups_),
        out_(geometry.window.out_channels() / groups_) {
    const Window& window = geometry.window;
    for (std::int64_t y = 0; y < window.dilated_size(0); y += window.dilations[0]) {
      for (std::int64_t x = 0; x < window.dilated_size(1); x += window.dilations[1]) {
        taps_.push_back((y * images_.line_step()) + (x * window.in_channels()));
      }
    }
  }

  Fingerprint layout() const override { return layout_key("groups", {groups_, out_}); }
  std::int64_t packed_floats() const override { return groups_ * group_floats(); }
  std::int64_t scratch_floats(int /*threads*/) const override {
    return images_.window().images * images_.copy_floats();
  }

  void pack(const float* weights, float* packed, float* /*scratch*/, int threads) const override {
    for_each_task(threads, groups_, [&](std::int64_t group, int) {
      pack_panels(weights + (group * out_), {depth(), groups_ * out_}, {out_, 1},
                  packed + (group * group_floats()), 1);
    });
  }

  void run(const Call& call) const override {
    const auto& [images, y, x, channels, columns] = images_.window();
    GemmRows windows = images_.windows(images_.pad(call.input, images, call.scratch, call.threads));
    windows.segments = {std::ssize(taps_)};
    windows.segment_starts = taps_.data();
    windows.elements = {in_, 1};
    const Gemm first{windows,      Panels::packed(call.packed, depth()), out_, call.out, columns,
                     call.post_ops};
    const std::int64_t rows = images * y.output * x.output;
    if (groups_ == 1) return multiply_all(first, rows, call.threads);
    // All groups process a block of rows while it is in the cache.
    const std::int64_t blocks = divide_up(rows, 8 * tile_rows);
    parallel_for(call.threads, blocks * groups_, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        multiply(of_group(first, i % groups_), shard_of(rows, i / groups_, blocks),
                 {0, divide_up(out_, panel_width)});
      }
    });
  }

 private:
  std::int64_t depth() const { return std::ssize(taps_) * in_; }
  std::int64_t group_floats() const { return avx::packed_floats(depth(), out_); }

  Gemm of_group(Gemm gemm, std::int64_t group) const {
    gemm.left.data += group * in_;
    gemm.right.data += group * group_floats();
    gemm.out += group * out_;
    for (const float** operand : {&gemm.post_ops.bias, &gemm.post_ops.residual}) {
      if (*operand != nullptr) *operand += group * out_;
    }
    return gemm;
  }

  PaddedImages images_;
  std::int64_t groups_;
  // The channels of one group.
  std::int64_t in_;
  std::int64_t out_;
  /// The offset of each tap from the start of a window.
  Ints taps_;
};

}  // namespace

AlgorithmPtr grouped_algorithm(const Convolution& geometry) {
  // Narrower groups leave most of each vector idle.
  constexpr std::int64_t min_group_channels = panel_width;
  const auto& [direction, window, groups] = geometry;
  const bool is_narrow = groups > 1 && window.out_channels() / groups < min_group_channels;
  if (is_narrow || !has_modest_padding(window)) return nullptr;
  return std::make_unique<Grouped>(geometry);
}

}  // namespace troupe::cpu::avx
