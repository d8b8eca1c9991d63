#pragma once

#include "devices/cpu/gemm/algorithm.hpp"

namespace troupe::cpu::avx {

/// A forward convolution with any groups and dilations. Null where oneDNN does better.
MethodPtr grouped_method(const Convolution& geometry);

}  // namespace troupe::cpu::avx
