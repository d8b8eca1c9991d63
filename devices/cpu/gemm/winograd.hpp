#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// Returns null where the direct convolution is as fast.
AlgorithmPtr winograd_algorithm(const Window2D& window);

}  // namespace troupe::cpu::avx
