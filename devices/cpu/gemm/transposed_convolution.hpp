#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// The input's gradient with strides or dilations, which is also the transposed convolution.
/// Returns null where oneDNN is faster.
AlgorithmPtr transposed_algorithm(const Convolution& geometry);

}  // namespace troupe::cpu::avx
