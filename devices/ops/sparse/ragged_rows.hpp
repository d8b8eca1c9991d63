#pragma once

#include "devices/ops/schema/operation.hpp"

// Rows of different lengths, where row i has the values from `splits[i]` up to `splits[i + 1]`.
namespace troupe {

/// Throws unless `splits` rise from 0 to `values`.
void require_row_splits(const Ints& splits, std::int64_t values);

/// The rows as a sparse matrix: the [row, column] of each value, and the shape that holds them all.
struct SparseRows {
  explicit SparseRows(const Ints& splits);

  Tensor indices;
  Tensor shape;
};

}  // namespace troupe
