// Ops that write rows by index.
#include "devices/ops/array/indexing.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// The updates follow the indices among the inputs.
Types scattered(const Operation& op, int indices, const TensorType& result) {
  const Coordinates coordinates = Coordinates::of(op, indices, result.shape);
  require_min_rank(op, indices, 2);
  op.require_type(indices + 1, {result.dtype, coordinates.rows});
  const bool has_indices = op.shape(indices).elements() > 0;
  const bool has_updates = coordinates.rows.elements() > 0;
  require(has_indices == has_updates && (!has_indices || result.shape.elements() > 0),
          "indices {} and updates {} do not fit shape {}", op.shape(indices), coordinates.rows,
          result.shape);
  return {result};
}

Types scatter_nd(const Operation& op) {
  return scattered(op, 0, {op.dtype(1), Shape(index_vector(op, 2))});
}

Types tensor_scatter(const Operation& op) {
  return scattered(op, 1, op.input(0));
}

Types scatter_rows(const Operation& op) {
  require_min_rank(op, 0, 1);
  require_indices(op, 1);
  const bool is_repeated = op.shape(2).rank() == 0;
  op.require_type(2,
                  {op.dtype(0), is_repeated ? Shape() : followed_by(op.shape(1), op.shape(0), 1)});
  require(op.shape(0)[0] > 0 || op.shape(1).elements() == 0, "shape {} has no rows to update",
          op.shape(0));
  return {op.input(0)};
}

/// The positions and the new contents of the rows that a scatter writes, after any earlier ones.
/// Each row occurs once, and the entries that are left over have the position -1.
Types update_rows(const Operation& op) {
  const bool is_by_coordinates = op.attributes().get<bool>("by_coordinates");
  const Shape shape = (is_by_coordinates ? tensor_scatter(op) : scatter_rows(op))[0].shape;
  std::int64_t count = op.shape(1).elements();
  std::int64_t width = shape.elements(std::min(1, shape.rank()), shape.rank());
  std::int64_t rows = shape.rank() > 0 ? shape[0] : 1;
  if (is_by_coordinates) {
    const Coordinates coordinates = Coordinates::of(op, 1, shape);
    count = coordinates.count;
    width = coordinates.width;
    rows = coordinates.grid.elements();
  }
  if (op.input_count() > 3) count += op.shape(3).elements();
  count = std::min(count, rows);
  return {{DType::int64, {count}}, {op.dtype(0), {count, width}}};
}

Types with_other_rows(const Operation& op) {
  return {op.input(0)};
}

Types sparse_to_dense(const Operation& op) {
  require_indices(op, 0);
  const Shape& indices = op.shape(0);
  const Shape shape(index_vector(op, 1));
  const std::int64_t count = indices.rank() > 0 ? indices[0] : 1;
  require(indices.rank() <= 2 && shape.rank() == (indices.rank() == 2 ? indices[1] : 1),
          "indices of shape {} cannot index shape {}", indices, shape);
  require(op.shape(2).rank() == 0 || op.shape(2) == Shape{count},
          "values of shape {} do not fit {} indices", op.shape(2), count);
  op.require_type(3, {op.dtype(2), {}});
  require(count == 0 || (shape.elements() > 0 && (shape.rank() > 0 || count == 1)),
          "shape {} has no room for {} values", shape, count);
  return {{op.dtype(2), shape}};
}

}  // namespace

OpDefinitions scatter_ops() {
  constexpr Family family = Family::own_kernel;
  const std::vector<std::string_view> policy{"bad_indices_policy"};
  return {
      {"ScatterNd", {3}, family, scatter_nd, policy},
      {"TensorScatterUpdate", {3}, family, tensor_scatter, policy},
      {"TensorScatterAdd", {3}, family, tensor_scatter, policy},
      {"TensorScatterSub", {3}, family, tensor_scatter, policy},
      {"TensorScatterMin", {3}, family, tensor_scatter, policy},
      {"TensorScatterMax", {3}, family, tensor_scatter, policy},
      {"SparseToDense", {4}, family, sparse_to_dense, {"validate_indices"}},
      // What the scatter updates of variables become: a tensor, indices of its rows, and updates.
      {"_ScatterRows", {3}, family, scatter_rows, {"combine"}},
      {"_UpdateRows", {Arity::any, 2}, family, update_rows},
      // Gathered rows, their indices, and the outputs of an _UpdateRows that they have yet to see.
      {"_OverlayRows", {4}, family, with_other_rows},
      // A table, and the outputs of an _UpdateRows.
      {"_ApplyRows", {3}, family, with_other_rows},
  };
}

}  // namespace troupe
