#pragma once

#include <array>

#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/math/matmul.hpp"

namespace troupe::cuda {

/// A batch of matmuls as cuBLASLt takes them. All strides count elements.
struct StridedMatMul {
  /// One for the left operand, one for the right, and one for the output.
  using Strides = std::array<std::int64_t, 3>;

  DType dtype;
  MatMulDims sizes;
  /// The leading dimensions: the stride between a matrix's stored rows.
  Strides pitches;
  /// Which of the kernel's inputs the operands are.
  int left = 0;
  int right = 1;
  std::int64_t batch = 1;
  Strides batch_strides{};
  /// Where each batch starts. cuBLASLt knows one axis of batches, so further ones are more calls.
  std::vector<Strides> starts{Strides{}};

  /// One matmul of contiguous matrices.
  static StridedMatMul dense(DType dtype, const MatMulDims& sizes);
};

/// An epilogue requires a matmul that `dense` has made.
KernelPtr multiply(const StridedMatMul& matmul, const Epilogue& epilogue, const StreamPtr& stream);

}  // namespace troupe::cuda
