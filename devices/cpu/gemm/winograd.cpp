#include "devices/cpu/gemm/winograd.hpp"

#include <algorithm>

#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// What all orders of the loops need.
class Transformed {
 protected:
  explicit Transformed(const Sliding& window)
      : winograd_{window},
        depth_(window.in_channels),
        panels_(divide_up(window.out_channels, panel_width)),
        in_step_(winograd_.square_step(window.in_channels)),
        out_step_(winograd_.square_step(window.out_channels)),
        zeros_(window.in_channels) {}

  /// Transformed inputs and sums, for some squares.
  struct Block {
    Range squares;
    float* inputs;
    float* sums;
  };

  std::int64_t block_floats(std::int64_t squares) const { return squares * (in_step_ + out_step_); }

  /// One of `count` of about the same size.
  Block block(std::int64_t index, std::int64_t count, float* memory) const {
    const Range squares = share_of(winograd_.squares(), index, count);
    return {squares, memory, memory + ((squares.last - squares.first) * in_step_)};
  }

  /// `filter` has those `panels` alone.
  void multiply_at(std::int64_t point, const Block& block, const float* filter, Range panels,
                   const float* next) const {
    const std::int64_t count = block.squares.last - block.squares.first;
    const std::int64_t columns = winograd_.window.out_channels;
    const std::int64_t first = panels.first * panel_width;
    multiply({Rows::of_matrix(block.inputs + (point * depth_), {count, in_step_}, {depth_, 1}),
              Panels::packed(filter, depth_), std::min(panels.last * panel_width, columns) - first,
              block.sums + (point * columns) + first, out_step_},
             {0, count}, {0, panels.last - panels.first}, next);
  }

  Winograd winograd_;
  std::int64_t depth_;
  std::int64_t panels_;
  std::int64_t in_step_;
  std::int64_t out_step_;
  std::vector<float> zeros_;
};

/// Each thread takes a few squares through all stages, while they are in its cache.
class BySquares : protected Transformed {
 protected:
  using Transformed::Transformed;

  std::int64_t filter_floats() const { return Winograd::points * point_step(); }
  std::int64_t squares_floats(int threads) const { return threads * block_floats(max_squares); }

  void transform(const float* panels, float* filter, int threads) const {
    for_each_task(threads, Winograd::span, [&](std::int64_t row, int) {
      transform_filter(winograd_, panels, row, {0, panels_},
                       filter + (row * Winograd::span * point_step()));
    });
  }

  void apply(const float* filter, const Method::Call& call) const {
    const auto filter_at = [&](std::int64_t point) { return filter + (point * point_step()); };
    const std::int64_t blocks =
        divide_up(winograd_.squares(), max_squares * call.threads) * call.threads;
    for_each_task(call.threads, blocks, [&](std::int64_t i, int share) {
      const Block own = block(i, blocks, call.scratch + squares_floats(share));
      transform_input(winograd_, call.input, zeros_.data(), own.inputs, own.squares);
      for (std::int64_t point = 0; point < Winograd::points; ++point) {
        multiply_at(point, own, filter_at(point), {0, panels_},
                    filter_at((point + 1) % Winograd::points));
      }
      transform_output(winograd_, own.sums, call.out, call.finish, own.squares);
    });
  }

 private:
  static constexpr std::int64_t max_squares = 5 * tile_rows;

  std::int64_t point_step() const { return winograd_.point_step(panels_); }
};

/// Only a small filter is kept transformed, because that takes 16/9 of its memory.
class KeptFilter final : public Method, BySquares {
 public:
  explicit KeptFilter(const Sliding& window) : BySquares(window) {}

  Fingerprint form() const override { return form_of("Winograd", {winograd_.window.out_channels}); }
  std::int64_t packed_floats() const override { return filter_floats(); }
  std::int64_t scratch_floats(int threads) const override {
    return std::max(squares_floats(threads), filter_floats());
  }

  void pack(const float* weights, float* packed, float* scratch, int threads) const override {
    const std::int64_t columns = winograd_.window.out_channels;
    pack_panels(weights, {9 * depth_, columns}, {columns, 1}, scratch, threads);
    transform(scratch, packed, threads);
  }

  void run(const Call& call) const override { apply(call.packed, call); }
};

/// Transforms the whole filter in each run, which many squares make up for.
class WholeFilter final : public OnPanels, BySquares {
 public:
  explicit WholeFilter(const Sliding& window) : OnPanels(window), BySquares(window) {}

  std::int64_t scratch_floats(int threads) const override {
    return squares_floats(threads) + filter_floats();
  }

  void run(const Call& call) const override {
    float* filter = call.scratch + squares_floats(call.threads);
    transform(call.packed, filter, call.threads);
    apply(filter, call);
  }
};

/// Each thread transforms a part of the filter at a time, and applies that to many squares.
class ByFilterParts final : public OnPanels, Transformed {
 public:
  explicit ByFilterParts(const Sliding& window)
      : OnPanels(window),
        Transformed(window),
        blocks_(divide_up(winograd_.squares(), max_squares)) {}

  std::int64_t scratch_floats(int threads) const override {
    return block_floats(divide_up(winograd_.squares(), blocks_)) +
           (threads * Winograd::span * winograd_.point_step(part_panels));
  }

  void run(const Call& call) const override {
    for (std::int64_t i = 0; i < blocks_; ++i) run_block(call, block(i, blocks_, call.scratch));
  }

 private:
  static constexpr std::int64_t max_squares = 40 * tile_rows;
  static constexpr std::int64_t part_panels = 4;

  void run_block(const Call& call, const Block& all) const {
    const std::int64_t start = all.squares.first;
    const std::int64_t count = all.squares.last - start;
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      transform_input(winograd_, call.input, zeros_.data(), all.inputs + (first * in_step_),
                      {start + first, start + last});
    });
    const std::int64_t parts = divide_up(panels_, part_panels) * Winograd::span;
    for_each_task(call.threads, parts, [&](std::int64_t part, int share) {
      const std::int64_t row = part % Winograd::span;
      const std::int64_t first = part / Winograd::span * part_panels;
      const Range panels{first, std::min(first + part_panels, panels_)};
      float* filter = call.scratch + scratch_floats(share);
      transform_filter(winograd_, call.packed, row, panels, filter);
      for (std::int64_t x = 0; x < Winograd::span; ++x) {
        multiply_at((row * Winograd::span) + x, all,
                    filter + (x * winograd_.point_step(panels.last - first)), panels, nullptr);
      }
    });
    parallel_for(call.threads, count, [&](std::int64_t first, std::int64_t last) {
      transform_output(winograd_, all.sums + (first * out_step_), call.out, call.finish,
                       {start + first, start + last});
    });
  }

  std::int64_t blocks_;
};

}  // namespace

MethodPtr winograd_method(const Sliding& window) {
  // Fewer channels or squares spend their time in the transforms.
  constexpr std::int64_t min_channels = 24;
  constexpr std::int64_t min_squares = 40;
  // Such a filter takes 1 MiB once it is transformed.
  constexpr std::int64_t max_kept_pairs = 1 << 14;
  const auto fits = [](const Sliding::Axis& axis) { return axis.size == 3 && axis.stride == 1; };
  const auto suffice = [&](std::int64_t count) {
    return count >= min_channels && count % lanes == 0;
  };
  const std::int64_t squares = Winograd{window}.squares();
  const std::int64_t outputs = window.images * window.y.output * window.x.output;
  if (!fits(window.y) || !fits(window.x) || !suffice(window.in_channels) ||
      !suffice(window.out_channels) || squares < min_squares ||
      squares * Winograd::points >= outputs * 7) {
    return nullptr;
  }
  const std::int64_t pairs = window.in_channels * window.out_channels;
  if (pairs <= max_kept_pairs) return std::make_unique<KeptFilter>(window);
  if (pairs <= 4 * max_kept_pairs && squares >= 5 * min_squares) {
    return std::make_unique<WholeFilter>(window);
  }
  return std::make_unique<ByFilterParts>(window);
}

}  // namespace troupe::cpu::avx
