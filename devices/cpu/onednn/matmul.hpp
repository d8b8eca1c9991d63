#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/math/matmul.hpp"

namespace troupe::cpu {

/// A float32 product with its epilogue. The operands are arrays of `product`'s matrices, with the
/// leading axes `left_batch` and `right_batch`.
KernelPtr onednn_product(const Operation& op, const MatMulDims& product, const Shape& left_batch,
                         const Shape& right_batch);

}  // namespace troupe::cpu
