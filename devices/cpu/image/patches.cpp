#include <limits>

#include "devices/cpu/nn/windows.hpp"
#include "devices/cpu/support/kernels.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cpu {
namespace {

KernelPtr extract_patches(const Operation& op) {
  const Window window = patch_window(op);
  const std::size_t pixel_bytes = window.in_channels() * size_of(op.dtype(0));
  const std::size_t patch_bytes = window.out_channels() * size_of(op.dtype(0));
  return make_kernel([=](const KernelCall& call) {
    for_each_window(window, call.threads, Writes::own_pixel, [&](std::int64_t pixel, Taps taps) {
      std::byte* patch = call.output<std::byte>() + (pixel * patch_bytes);
      if (taps.size() * pixel_bytes < patch_bytes) std::fill_n(patch, patch_bytes, std::byte());
      for (const Tap tap : taps) {
        std::copy_n(call.input<std::byte>(0) + (tap.pixel * pixel_bytes), pixel_bytes,
                    patch + (tap.index * pixel_bytes));
      }
    });
  });
}

template <class T>
void dilate(const KernelCall& call, std::int64_t pixel, Taps taps, std::int64_t channels) {
  // Unsigned, so that integers wrap.
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
  for (std::int64_t c = 0; c < channels; ++c) {
    T best = std::numeric_limits<T>::lowest();
    for (const Tap tap : taps) {
      const Sum sum = static_cast<Sum>(call.input<T>(0)[(tap.pixel * channels) + c]) +
                      static_cast<Sum>(call.input<T>(1)[(tap.index * channels) + c]);
      best = std::max(best, static_cast<T>(sum));
    }
    call.output<T>()[(pixel * channels) + c] = best;
  }
}

KernelPtr dilation(const Operation& op) {
  const auto body = visit_arithmetic(op.dtype(0), []<class T>(T) { return &dilate<T>; });
  return make_kernel([body, window = patch_window(op)](const KernelCall& call) {
    for_each_window(window, call.threads, Writes::own_pixel, [&](std::int64_t pixel, Taps taps) {
      body(call, pixel, taps, window.in_channels());
    });
  });
}

}  // namespace

KernelTable patches_kernels() {
  return {
      {"Dilation2D", dilation},
      {"ExtractImagePatches", extract_patches, HalfPrecision::native},
  };
}

}  // namespace troupe::cpu
