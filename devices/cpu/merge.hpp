#pragma once

#include <span>

#include "devices/ops/formula.hpp"
#include "troupe/tensor.hpp"

// The arithmetic of collectives, on tensors in host memory.
namespace troupe::cpu {

/// formula(a, b), element by element, for two vectors of one type.
Tensor merge(Formula formula, const Tensor& a, const Tensor& b);

/// `chunks` laid end to end under `shape`, with each element divided by `divisor`.
Tensor assemble(std::span<const Tensor> chunks, const Shape& shape, int divisor);

}  // namespace troupe::cpu
