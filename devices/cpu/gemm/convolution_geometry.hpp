#pragma once

#include <optional>

#include "devices/cpu/gemm/kernels.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"

namespace troupe::cpu::avx {

/// Returns nothing unless the window is 2D, has no dilation, and always overlaps the image.
std::optional<Window2D> window_2d_of(const Window& window);

/// A 2D window, with its dilation gaps counted as taps.
Window2D undilated(const Window& window);

/// Whether the window is 2D, and its padding is small enough to be materialised and multiplied too.
bool has_modest_padding(const Window& window);

/// Whether the `depthwise` microkernel can compute this convolution.
bool has_depthwise_loop(const Convolution& geometry);

/// Images with their padding materialised, so that every window can be read in the same way.
class PaddedImages {
 public:
  explicit PaddedImages(const Window2D& window);

  const Window2D& window() const { return window_; }
  std::int64_t line_step() const { return width_ * window_.in_channels; }
  std::int64_t image_step() const { return height_ * line_step(); }
  /// The buffer size that `pad` needs for each image, in floats.
  std::int64_t copy_floats() const;
  /// Returns `input` if there is no padding, or else its padded copy in `buffer`.
  const float* pad(const float* input, std::int64_t images, float* buffer, int threads) const;
  /// The windows of the images that `pad` returned, as the left operand of a GEMM.
  GemmRows windows(const float* padded) const;

 private:
  Window2D window_;
  std::int64_t height_;
  std::int64_t width_;
};

KernelPtr filter_gradient(const Window2D& window);

}  // namespace troupe::cpu::avx
