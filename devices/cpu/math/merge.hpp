#pragma once

#include "devices/ops/math/formula.hpp"
#include "troupe/tensor.hpp"

// The reductions of collectives, on numbers of any dtype in host memory.
namespace troupe::cpu {

/// out[i] = formula(a[i], b[i]) / divisor, for two tensors of one type. The formula is add,
/// multiply, maximum or minimum.
void merge(Formula formula, const Tensor& a, const Tensor& b, int divisor, void* out);

}  // namespace troupe::cpu
