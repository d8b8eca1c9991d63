#pragma once

#include <array>

#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/math/matmul.hpp"

namespace troupe::cuda {

/// Matrix products as cuBLASLt takes them. All distances count elements.
struct StridedProduct {
  /// One for the left operand, one for the right, and one for the output.
  using Distances = std::array<std::int64_t, 3>;

  DType dtype;
  MatMulDims sizes;
  /// InterpolationPoint the stored rows of a matrix.
  Distances pitches;
  /// Which of the kernel's inputs the operands are.
  int left = 0;
  int right = 1;
  std::int64_t batch = 1;
  Distances batch_strides{};
  /// Where each batch starts. cuBLASLt knows one axis of batches, so further ones are more calls.
  std::vector<Distances> starts{Distances{}};

  /// One product of matrices without gaps.
  static StridedProduct dense(DType dtype, const MatMulDims& sizes);
};

/// An epilogue needs a dense product.
KernelPtr multiply(const StridedProduct& product, const Epilogue& epilogue,
                   const StreamPtr& stream);

}  // namespace troupe::cuda
