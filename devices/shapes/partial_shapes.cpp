#include "devices/shapes/partial_shapes.hpp"

#include <numeric>

#include "devices/ops/schema/operation.hpp"

namespace troupe::inference {
namespace {

Ints::const_iterator cut_at(const PartialShape& shape, std::int64_t axis) {
  if (axis == rank_of(shape)) return shape.dims->end();
  return shape.dims->begin() + resolve_axis(axis, rank_of(shape));
}

}  // namespace

std::int64_t merge_sizes(std::int64_t a, std::int64_t b) {
  require(a < 0 || b < 0 || a == b, "sizes {} and {} must be equal", a, b);
  return std::max({a, b, unknown});
}

std::int64_t add_sizes(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) return unknown;
  require(a <= INT64_MAX - b, "the sum of sizes {} and {} overflows", a, b);
  return a + b;
}

std::int64_t subtract_sizes(std::int64_t a, std::int64_t b) {
  if (a < 0 || b < 0) return unknown;
  require(a >= b, "size {} must be at least {}", a, b);
  return a - b;
}

std::int64_t multiply_sizes(std::int64_t a, std::int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a < 0 || b < 0) return unknown;
  require(a <= INT64_MAX / b, "the product of sizes {} and {} overflows", a, b);
  return a * b;
}

std::int64_t divide_size(std::int64_t size, std::int64_t divisor) {
  if (size < 0 || divisor < 0) return unknown;
  require(divisor > 0 && size % divisor == 0, "size {} must be a multiple of {}", size, divisor);
  return size / divisor;
}

bool is_fully_known(const PartialShape& shape) {
  return shape.dims && std::ranges::all_of(*shape.dims, [](std::int64_t n) { return n >= 0; });
}

std::int64_t count_elements(const PartialShape& shape) {
  if (!shape.dims) return unknown;
  return std::accumulate(shape.dims->begin(), shape.dims->end(), std::int64_t{1}, multiply_sizes);
}

PartialShape of_rank(std::int64_t rank) {
  if (rank < 0 || rank > max_static_rank) return {};
  return {Ints(rank, unknown)};
}

Ints with_rank(const PartialShape& shape, std::int64_t rank) {
  require(rank >= 0 && rank <= max_static_rank && (!shape.dims || rank_of(shape) == rank),
          "shape {} must have {} dimensions", shape, rank);
  return shape.dims ? *shape.dims : Ints(rank, unknown);
}

PartialShape normalised(PartialShape shape) {
  if (!shape.dims || rank_of(shape) > max_static_rank) return {};
  for (std::int64_t& size : *shape.dims) size = std::max(size, unknown);
  return shape;
}

void require_rank_from(const PartialShape& shape, std::int64_t least) {
  require(!shape.dims || rank_of(shape) >= least, "shape {} must have at least {} dimensions",
          shape, least);
}

PartialShape merge_shapes(const PartialShape& a, const PartialShape& b) {
  if (!a.dims) return b;
  Ints dims = with_rank(b, rank_of(a));
  std::ranges::transform(*a.dims, dims, dims.begin(), merge_sizes);
  return {dims};
}

PartialShape broadcast_shapes(const PartialShape& a, const PartialShape& b) {
  if (!a.dims || !b.dims) return {};
  const bool is_first_longer = rank_of(a) >= rank_of(b);
  Ints dims = is_first_longer ? *a.dims : *b.dims;
  const Ints& shorter = is_first_longer ? *b.dims : *a.dims;
  const auto aligned = dims.end() - std::ssize(shorter);
  std::transform(shorter.begin(), shorter.end(), aligned, aligned, [](auto x, auto y) {
    if (x == 1 || y == 1) return x == 1 ? y : x;
    const std::int64_t size = merge_sizes(x, y);
    return size == 0 && x != y ? unknown : size;
  });
  return {dims};
}

PartialShape join(const PartialShape& a, const PartialShape& b) {
  if (!a.dims || !b.dims || rank_of(a) + rank_of(b) > max_static_rank) return {};
  Ints dims = *a.dims;
  dims.insert(dims.end(), b.dims->begin(), b.dims->end());
  return {dims};
}

PartialShape axes_before(const PartialShape& shape, std::int64_t axis) {
  if (!shape.dims) return {};
  return {Ints(shape.dims->begin(), cut_at(shape, axis))};
}

PartialShape axes_from(const PartialShape& shape, std::int64_t axis) {
  if (!shape.dims) return {};
  return {Ints(cut_at(shape, axis), shape.dims->end())};
}

std::int64_t size_along(const PartialShape& shape, std::int64_t axis) {
  return shape.dims ? (*shape.dims)[resolve_axis(axis, rank_of(shape))] : unknown;
}

PartialShape with_size(PartialShape shape, std::int64_t axis, std::int64_t size) {
  if (shape.dims) (*shape.dims)[resolve_axis(axis, rank_of(shape))] = size;
  return shape;
}

PartialShape with_new_axis(PartialShape shape, std::int64_t axis, std::int64_t size) {
  if (auto& dims = shape.dims) {
    dims->insert(dims->begin() + resolve_axis(axis, rank_of(shape) + 1), size);
  }
  return shape;
}

PartialShape without_axis(PartialShape shape, std::int64_t axis) {
  if (auto& dims = shape.dims) dims->erase(dims->begin() + resolve_axis(axis, rank_of(shape)));
  return shape;
}

}  // namespace troupe::inference
