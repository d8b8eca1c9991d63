#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// The input's gradient with strides or dilations, which is also the transposed convolution. Null
/// where oneDNN does better.
MethodPtr transposed_method(const Convolution& geometry);

}  // namespace troupe::cpu::avx
