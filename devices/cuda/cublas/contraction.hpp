#pragma once

#include "devices/cuda/cublas/strided_matmul.hpp"

namespace troupe::cuda {

/// The tensor contraction that a batched matmul or an Einsum computes, as nested loops.
struct Contraction {
  struct Axis {
    std::int64_t size = 1;
    /// A stride is zero in an array that lacks this axis. Each axis belongs to at least two of the
    /// three arrays.
    StridedMatMul::Strides strides{};
  };

  DType dtype;
  /// No axis has size 1.
  std::vector<Axis> axes;

  /// Returns nothing for an Einsum with a diagonal, or with a sum over only one operand.
  static std::optional<Contraction> of(const Operation& op);

  /// Returns nothing if cuBLASLt cannot use the arrays as they are stored.
  std::optional<StridedMatMul> in_place() const;
  /// The same contraction over arrays whose axes are sorted into batch, rows, depth and columns.
  Contraction sorted() const;
  /// The indices in `axes` of one array's axes, from the outermost to the innermost.
  Ints stored_order(int array) const;
};

}  // namespace troupe::cuda
