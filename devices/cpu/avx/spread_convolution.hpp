#pragma once

#include "devices/cpu/avx/method.hpp"

// Convolutions whose taps are not side by side. Each is null where oneDNN does better.
namespace troupe::cpu::avx {

/// A forward one with dilations or groups.
MethodPtr spread_method(const Convolution& geometry);

/// The input's gradient with strides or dilations, which is also the transposed convolution.
MethodPtr transposed_method(const Convolution& geometry);

}  // namespace troupe::cpu::avx
