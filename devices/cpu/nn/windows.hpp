#pragma once

#include <span>

#include "devices/core/kernel.hpp"
#include "devices/ops/nn/window.hpp"
#include "messages/support/function_ref.hpp"

// Helpers for the plain loops of convolution and pooling kernels.
namespace troupe::cpu {

/// A place in a window that lies on the image, not on its padding.
struct Tap {
  /// The tap's index within the window.
  std::int64_t index;
  /// The pixel's index within the whole batch of images.
  std::int64_t pixel;
};

using Taps = std::span<const Tap>;

/// Whether the work on a window may write to the pixels under it.
enum class Writes : std::uint8_t { own_pixel, taps };

/// Calls `body(output_pixel, taps)` for each window, on up to `threads` threads.
void for_each_window(const Window& window, int threads, Writes writes,
                     FunctionRef<void(std::int64_t, Taps)> body);

/// Adapts `kernel`, which wants channels last, to `format`. `images` lists the inputs that are
/// images. `op` has one output.
KernelPtr in_format(const Operation& op, const ImageFormat& format, KernelPtr kernel,
                    const std::vector<int>& images, bool outputs_images = true);

}  // namespace troupe::cpu
