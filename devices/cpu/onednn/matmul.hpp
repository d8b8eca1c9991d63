#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/math/matmul.hpp"

namespace troupe::cpu {

/// A float32 matmul with its epilogue. The operands are arrays of matrices, with the leading axes
/// `left_batch` and `right_batch`.
KernelPtr onednn_matmul(const Operation& op, const MatMulDims& matmul, const Shape& left_batch,
                        const Shape& right_batch);

}  // namespace troupe::cpu
