#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// GatherV2 reads [batches, outer, choices, inner] and writes [batches, outer, picks, inner].
struct Gather {
  std::int64_t batches;
  std::int64_t outer;
  std::int64_t choices;
  std::int64_t picks;
  std::int64_t inner;
  Shape result;

  static Gather of(const Operation& op);
};

/// Indices whose last axis holds coordinates, each of which names one row of a tensor.
struct Coordinates {
  /// The leading dimensions of the tensor, which the coordinates run over.
  Shape grid;
  /// The shape of all the rows that are named.
  Shape rows;
  std::int64_t count;
  std::int64_t width;
  /// Whether coordinates outside the grid are skipped. If not, they are an error.
  bool ignores_bad_indices;

  static Coordinates of(const Operation& op, int indices, const Shape& tensor);
};

/// The axis that OneHot adds.
int one_hot_axis(const Operation& op);

}  // namespace troupe
