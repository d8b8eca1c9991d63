#include <algorithm>
#include <optional>

#include "devices/cpu/gemm/algorithm.hpp"
#include "devices/cpu/gemm/convolution_geometry.hpp"
#include "devices/cpu/gemm/grouped_convolution.hpp"
#include "devices/cpu/gemm/transposed_convolution.hpp"
#include "devices/cpu/gemm/winograd.hpp"
#include "devices/cpu/support/threads.hpp"

namespace troupe::cpu::avx {
namespace {

/// Implicit GEMM: each window of the image is a row of the left operand, and is read in place.
class ImplicitGemm final : public PanelAlgorithm {
 public:
  explicit ImplicitGemm(const Window2D& window) : PanelAlgorithm(window), images_(window) {}

  std::int64_t scratch_floats(int /*threads*/) const override {
    return window().images * images_.copy_floats();
  }

  void run(const Call& call) const override {
    const auto& [images, y, x, channels, columns] = window();
    const GemmRows windows =
        images_.windows(images_.pad(call.input, images, call.scratch, call.threads));
    multiply_all({windows, Panels::packed(call.packed, panel_depth()), columns, call.out, columns,
                  call.post_ops},
                 images * y.output * x.output, call.threads);
  }

 private:
  const Window2D& window() const { return images_.window(); }

  PaddedImages images_;
};

AlgorithmPtr algorithm_for(const Window2D& window) {
  if (AlgorithmPtr winograd = winograd_algorithm(window)) return winograd;
  return std::make_unique<ImplicitGemm>(window);
}

class Depthwise final : public Algorithm {
 public:
  explicit Depthwise(const Window2D& window) : window_(window) {}

  Fingerprint layout() const override { return layout_key("depthwise", {}); }
  std::int64_t packed_floats() const override {
    return window_.y.size * window_.x.size * window_.in_channels;
  }

  void pack(const float* weights, float* packed, float* /*scratch*/,
            int /*threads*/) const override {
    std::copy_n(weights, packed_floats(), packed);
  }

  void run(const Call& call) const override {
    parallel_for(call.threads, window_.images * window_.y.output,
                 [&](std::int64_t first, std::int64_t last) {
                   depthwise(window_, call.input, call.packed, call.out, call.post_ops,
                             {first, last});
                 });
  }

 private:
  Window2D window_;
};

/// With strides of 1, the input's gradient is a convolution of the output's gradient with the
/// flipped filter.
class FlippedFilter final : public Algorithm {
 public:
  explicit FlippedFilter(const Window2D& window)
      : window_(window),
        forward_(algorithm_for({window.images, reversed(window.y), reversed(window.x),
                                window.out_channels, window.in_channels})) {}

  Fingerprint layout() const override {
    return layout_key("reversed", {static_cast<std::int64_t>(forward_->layout().low), taps()});
  }
  std::int64_t packed_floats() const override { return forward_->packed_floats(); }
  std::int64_t scratch_floats(int threads) const override {
    return forward_->scratch_floats(threads) + filter_floats();
  }

  void pack(const float* weights, float* packed, float* scratch, int threads) const override {
    const std::int64_t rows = window_.in_channels;
    const std::int64_t columns = window_.out_channels;
    parallel_for(threads, taps() * columns, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) {
        const float* from =
            weights + ((taps() - 1 - (i / columns)) * rows * columns) + (i % columns);
        for (std::int64_t row = 0; row < rows; ++row)
          scratch[(i * rows) + row] = from[row * columns];
      }
    });
    forward_->pack(scratch, packed, scratch + filter_floats(), threads);
  }

  void run(const Call& call) const override { forward_->run(call); }

 private:
  static Window2D::Axis reversed(const Window2D::Axis& axis) {
    return {axis.output, axis.input, axis.size, 1, axis.size - 1 - axis.pad_before};
  }
  std::int64_t taps() const { return window_.y.size * window_.x.size; }
  std::int64_t filter_floats() const { return taps() * window_.in_channels * window_.out_channels; }

  Window2D window_;
  AlgorithmPtr forward_;
};

AlgorithmPtr forward_algorithm(const Convolution& geometry) {
  const std::optional<Window2D> window = window_2d_of(geometry.window);
  if (window && has_depthwise_loop(geometry)) return std::make_unique<Depthwise>(*window);
  return window && geometry.groups == 1 ? algorithm_for(*window) : grouped_algorithm(geometry);
}

AlgorithmPtr input_gradient_algorithm(const Convolution& geometry) {
  const std::optional<Window2D> window = window_2d_of(geometry.window);
  if (window && geometry.groups == 1 && geometry.window.has_unit_strides()) {
    return std::make_unique<FlippedFilter>(*window);
  }
  return transposed_algorithm(geometry);
}

}  // namespace

KernelPtr convolution(const Operation& op, const Convolution& geometry) {
  if (geometry.direction == Convolution::Direction::filter_gradient) {
    const std::optional<Window2D> window = window_2d_of(geometry.window);
    return window && geometry.groups == 1 ? filter_gradient(*window) : nullptr;
  }
  const bool is_forward = geometry.direction == Convolution::Direction::forward;
  AlgorithmPtr algorithm =
      is_forward ? forward_algorithm(geometry) : input_gradient_algorithm(geometry);
  return algorithm ? kernel_of(op, std::move(algorithm), is_forward ? 0 : 2) : nullptr;
}

}  // namespace troupe::cpu::avx
