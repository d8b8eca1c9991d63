#pragma once

#include "devices/cuda/cublas/strided_matmul.hpp"

namespace troupe::cuda {

/// The sums of products that a batch of matrix products or an Einsum computes, as nested loops.
struct Contraction {
  struct Axis {
    std::int64_t size = 1;
    /// Zero for an array that lacks it. Each axis belongs to at least two of the three.
    StridedProduct::Distances strides{};
  };

  DType dtype;
  /// None has size 1.
  std::vector<Axis> axes;

  /// Nothing for an Einsum with a diagonal, or with a sum over one operand.
  static std::optional<Contraction> of(const Operation& op);

  /// Nothing if cuBLASLt cannot work on the arrays as they are stored.
  std::optional<StridedProduct> in_place() const;
  /// The same sums over arrays whose axes are sorted into batch, rows, depth and columns.
  Contraction sorted() const;
  /// The positions in `axes` of those of one array, from the outermost to the innermost.
  Ints stored_order(int array) const;
};

}  // namespace troupe::cuda
