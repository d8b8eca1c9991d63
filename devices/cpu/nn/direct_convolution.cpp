#include "devices/cpu/nn/direct_convolution.hpp"

#include <cstring>
#include <numeric>

#include "devices/cpu/nn/windows.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cpu {
namespace {

using Direction = Convolution::Direction;

template <class T>
void add_scaled(T factor, const T* values, T* sums, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] += factor * values[i];
}

/// Adds the products of one tap of one window to the output.
template <class T>
void accumulate(const Convolution& convolution, const KernelCall& call, std::int64_t pixel,
                Tap tap) {
  const auto& [direction, window, groups] = convolution;
  const std::int64_t in = window.in_channels() / groups;
  const std::int64_t out = window.out_channels() / groups;
  T* result = call.output<T>();
  for (std::int64_t channel = 0; channel < window.in_channels(); ++channel) {
    const std::int64_t group_start = channel / in * out;
    const std::int64_t x = (tap.pixel * window.in_channels()) + channel;
    const std::int64_t w = (((tap.index * in) + (channel % in)) * out * groups) + group_start;
    const std::int64_t y = (pixel * out * groups) + group_start;
    if (direction == Direction::forward) {
      add_scaled(call.input<T>(0)[x], call.input<T>(1) + w, result + y, out);
    } else if (direction == Direction::filter_gradient) {
      add_scaled(call.input<T>(0)[x], call.input<T>(2) + y, result + w, out);
    } else {
      const T* weights = call.input<T>(1) + w;
      result[x] = std::inner_product(weights, weights + out, call.input<T>(2) + y, result[x]);
    }
  }
}

}  // namespace

KernelPtr direct_convolution(const Convolution& convolution, const TensorType& output) {
  if (output.dtype != DType::float64 && output.dtype != DType::int32) {
    fail(Code::unimplemented, "{} is not supported here", output.dtype);
  }
  // Unsigned, so that sums wrap.
  const auto add = output.dtype == DType::float64 ? accumulate<double> : accumulate<std::uint32_t>;
  return make_kernel([convolution, add, bytes = output.byte_size()](const KernelCall& call) {
    std::memset(call.outputs[0], 0, bytes);
    const Direction direction = convolution.direction;
    for_each_window(convolution.window, direction == Direction::filter_gradient ? 1 : call.threads,
                    direction == Direction::forward ? Writes::own_pixel : Writes::taps,
                    [&](std::int64_t pixel, Taps taps) {
                      for (const Tap tap : taps) add(convolution, call, pixel, tap);
                    });
  });
}

}  // namespace troupe::cpu
