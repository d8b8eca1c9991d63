#pragma once

#include "messages/support/fail.hpp"
#include "troupe/attributes.hpp"

// Arithmetic on sizes and shapes that may be unknown. What cannot fit throws InvalidArgument.
namespace troupe::inference {

inline constexpr std::int64_t unknown = -1;
/// TensorFlow's limit. A longer shape counts as unknown.
inline constexpr int max_static_rank = 254;

std::int64_t merge_sizes(std::int64_t a, std::int64_t b);
std::int64_t add_sizes(std::int64_t a, std::int64_t b);
std::int64_t subtract_sizes(std::int64_t a, std::int64_t b);
std::int64_t multiply_sizes(std::int64_t a, std::int64_t b);
/// The division must leave no remainder.
std::int64_t divide_size(std::int64_t size, std::int64_t divisor);

/// -1 if it is unknown.
inline int rank_of(const PartialShape& shape) {
  return shape.dims ? static_cast<int>(shape.dims->size()) : -1;
}
bool is_fully_known(const PartialShape& shape);
std::int64_t count_elements(const PartialShape& shape);
/// A shape of unknown sizes. For a negative `rank`, that is unknown too.
PartialShape of_rank(std::int64_t rank);
/// The sizes of `shape`, which must be able to have `rank`.
Ints with_rank(const PartialShape& shape, std::int64_t rank);
/// Attributes and constants may hold any negative size, and any number of sizes.
PartialShape normalised(PartialShape shape);
void require_rank_from(const PartialShape& shape, std::int64_t least);

/// All that either says of one tensor.
PartialShape merge_shapes(const PartialShape& a, const PartialShape& b);
PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b);
/// The sizes of `a` followed by those of `b`.
PartialShape join(const PartialShape& a, const PartialShape& b);
/// The axes before `axis`, and those from it on. A negative axis counts from the end.
PartialShape axes_before(const PartialShape& shape, std::int64_t axis);
PartialShape axes_from(const PartialShape& shape, std::int64_t axis);
std::int64_t size_along(const PartialShape& shape, std::int64_t axis);
PartialShape with_size(PartialShape shape, std::int64_t axis, std::int64_t size);
PartialShape with_new_axis(PartialShape shape, std::int64_t axis, std::int64_t size);
PartialShape without_axis(PartialShape shape, std::int64_t axis);

}  // namespace troupe::inference
