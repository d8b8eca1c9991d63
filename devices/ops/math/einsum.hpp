#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/static_vector.hpp>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// An equation, with each ellipsis spelt out as one label for each of its axes.
struct Einsum {
  /// The most labels that two operands can have together.
  static constexpr int max_labels = 2 * Shape::max_rank;

  /// A character of the equation, or a negative number for an axis of the ellipsis.
  using Labels = boost::container::static_vector<int, max_labels>;
  using ByLabel = boost::container::flat_map<
      int, std::int64_t, std::less<>,
      boost::container::static_vector<std::pair<int, std::int64_t>, max_labels>>;

  boost::container::static_vector<Labels, 2> inputs;
  Labels output;
  /// The size of each label. An axis of an input's ellipsis may also have size 1, and broadcast.
  ByLabel sizes;

  static Einsum of(const Operation& op);
};

bool has(const Einsum::Labels& labels, int label);
/// The labels that are also in `others`.
Einsum::Labels among(const Einsum::Labels& labels, const Einsum::Labels& others);
Einsum::Labels without(const Einsum::Labels& labels, const Einsum::Labels& others);
/// The labels of a batch of matrices, whose batch axes count as an ellipsis.
Einsum::Labels matrix_labels(const Shape& shape, int rows, int columns, bool transposed);

}  // namespace troupe
