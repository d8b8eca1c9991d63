#pragma once

#include <optional>

#include "devices/cpu/gemm/kernels.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"

namespace troupe::cpu::avx {

/// Absent unless it has two axes and no gaps, and always touches the image.
std::optional<Sliding> sliding_of(const Window& window);

/// A window of two axes, with its gaps counted as taps.
Sliding undilated(const Window& window);

/// Whether it has two axes, and little enough padding to write that out and multiply it too.
bool has_modest_padding(const Window& window);

/// Whether `depthwise` computes it.
bool has_depthwise_loop(const Convolution& geometry);

/// A window's input with its padding written out, so that every window can be read alike.
class PaddedImages {
 public:
  explicit PaddedImages(const Sliding& window);

  const Sliding& window() const { return window_; }
  std::int64_t line_step() const { return width_ * window_.in_channels; }
  std::int64_t image_step() const { return height_ * line_step(); }
  /// The room that `pad` needs for each image.
  std::int64_t copy_floats() const;
  /// `input` itself if there is no padding, or else its copy in `room`.
  const float* pad(const float* input, std::int64_t images, float* room, int threads) const;
  /// The windows of what `pad` returned, as the rows of a product.
  Rows windows(const float* padded) const;

 private:
  Sliding window_;
  std::int64_t height_;
  std::int64_t width_;
};

KernelPtr filter_gradient(const Sliding& window);

}  // namespace troupe::cpu::avx
