#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// A forward convolution with any groups and dilations. Returns null where oneDNN is faster.
AlgorithmPtr grouped_algorithm(const Convolution& geometry);

}  // namespace troupe::cpu::avx
