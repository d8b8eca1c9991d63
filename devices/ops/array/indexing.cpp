// Ops that read or interleave rows by index.
#include "devices/ops/array/indexing.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types gather(const Operation& op) {
  return {{op.dtype(0), Gather::of(op).result}};
}

Types gather_nd(const Operation& op) {
  const Coordinates coordinates = Coordinates::of(op, 1, op.shape(0));
  require(coordinates.count == 0 || op.shape(0).elements() > 0,
          "there is nothing to gather from shape {}", op.shape(0));
  return {{op.dtype(0), coordinates.rows}};
}

Types one_hot(const Operation& op) {
  require_indices(op, 0);
  op.require_rank(2, 0);
  op.require_type(3, op.input(2));
  const int axis = one_hot_axis(op);
  Shape front = leading_dims(op.shape(0), axis);
  front.push_back(index_scalar(op, 1));
  return {{op.dtype(2), followed_by(front, op.shape(0), axis)}};
}

/// The shape of what one of the `indices` stands for in `data`.
Shape row_shape(const Operation& op, int data, int indices) {
  require(starts_with(op.shape(data), op.shape(indices)),
          "data of shape {} does not start with its indices' shape {}", op.shape(data),
          op.shape(indices));
  return followed_by({}, op.shape(data), op.shape(indices).rank());
}

Types dynamic_stitch(const Operation& op) {
  require(op.input_count() % 2 == 0, "{} inputs are not pairs of indices and data",
          op.input_count());
  const int count = op.input_count() / 2;
  const Shape row = row_shape(op, count, 0);
  std::int64_t last = -1;
  for (int i = 0; i < count; ++i) {
    const Shape other = row_shape(op, count + i, i);
    require(other == row, "cannot stitch rows of {} and {}", row, other);
    for (const std::int32_t index : op.value(i).values<std::int32_t>()) {
      require(index >= 0, "index {} is negative", index);
      last = std::max<std::int64_t>(last, index);
    }
  }
  return {{op.common_dtype(count, 2 * count), followed_by({last + 1}, row, 0)}};
}

Tensors dynamic_partition(const Operation& op) {
  const auto count = op.attributes().get<std::int64_t>("num_partitions");
  require(count > 0, "num_partitions must be positive, got {}", count);
  const Shape row = row_shape(op, 0, 1);
  const Ints partitions = op.ints(1);
  std::vector<Ints> members(op.definition().count_outputs(op.attributes(), 2));
  for (std::int64_t i = 0; i < std::ssize(partitions); ++i) {
    require(partitions[i] >= 0 && partitions[i] < count, "partition {} is not in [0, {})",
            partitions[i], count);
    members[partitions[i]].push_back(i);
  }
  const Tensor rows = op.value(0).reshaped(followed_by({std::ssize(partitions)}, row, 0));
  Tensors results;
  for (const Ints& positions : members) results.push_back(take_slices(rows, positions));
  return results;
}

}  // namespace

Gather Gather::of(const Operation& op) {
  const Shape& source = op.shape(0);
  const Shape& indices = op.shape(1);
  require_indices(op, 1);
  const int axis = resolve_axis(op.input_count() > 2 ? index_scalar(op, 2) : 0, source.rank());
  auto declared = op.attribute<std::int64_t>("batch_dims");
  if (declared < 0) declared += indices.rank();
  require(declared >= 0 && declared <= std::min(axis, indices.rank()) &&
              std::equal(indices.begin(), indices.begin() + declared, source.begin()),
          "batch_dims {} does not fit axis {} of {} and indices {}", declared, axis, source,
          indices);
  const int batch_dims = static_cast<int>(declared);
  const Shape front = followed_by(leading_dims(source, axis), indices, batch_dims);
  return {.batches = source.elements(0, batch_dims),
          .outer = source.elements(batch_dims, axis),
          .choices = source[axis],
          .picks = indices.elements(batch_dims, indices.rank()),
          .inner = source.elements(axis + 1, source.rank()),
          .result = followed_by(front, source, axis + 1)};
}

Coordinates Coordinates::of(const Operation& op, int indices, const Shape& tensor) {
  require_indices(op, indices);
  require_min_rank(op, indices, 1);
  const Shape& shape = op.shape(indices);
  const Shape batch = leading_dims(shape, shape.rank() - 1);
  require(tensor.rank() > 0 && shape[batch.rank()] <= tensor.rank(),
          "indices of shape {} cannot index shape {}", shape, tensor);
  const int depth = static_cast<int>(shape[batch.rank()]);
  const auto policy = op.attribute<std::string>("bad_indices_policy");
  require(policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE",
          "there is no bad_indices_policy '{}'", policy);
  return {.grid = leading_dims(tensor, depth),
          .rows = followed_by(batch, tensor, depth),
          .count = batch.elements(),
          .width = tensor.elements(depth, tensor.rank()),
          .ignores_bad_indices = policy == "IGNORE"};
}

int one_hot_axis(const Operation& op) {
  const auto axis = op.attribute<std::int64_t>("axis");
  require(axis >= -1, "axis {} is less than -1", axis);
  return resolve_axis(axis, op.shape(0).rank() + 1);
}

OpRegistrations indexing_ops() {
  return {
      {"Gather(params: Tparams, indices: Tindices) -> output: Tparams; "
       "Tindices in index, validate_indices = true",
       gather, Trait::gather},
      {"GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> output: Tparams; "
       "Tindices in index|int16, Taxis in index, batch_dims = 0",
       gather, Trait::gather},
      {"GatherNd(params: Tparams, indices: Tindices) -> output: Tparams; "
       "Tindices in index|int16, bad_indices_policy = ''",
       gather_nd, Trait::gather},
      {"OneHot(indices: TI, depth: int32, on_value, off_value: T) -> output: T; "
       "TI in index|int8|uint8 = int64, axis = -1",
       one_hot},
      {"DynamicStitch|ParallelDynamicStitch(indices: N*int32, data: N*T) -> merged: T",
       dynamic_stitch},
      {"DynamicPartition(data: T, partitions: int32) -> outputs: num_partitions*T",
       dynamic_partition},
  };
}

}  // namespace troupe
