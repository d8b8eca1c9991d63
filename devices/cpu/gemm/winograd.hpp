#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// Null where the direct convolution is as fast.
MethodPtr winograd_method(const Sliding& window);

}  // namespace troupe::cpu::avx
