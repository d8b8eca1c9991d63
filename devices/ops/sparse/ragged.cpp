// Ops on ragged tensors: flat values, and for each ragged axis how the next level is cut into rows.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/sparse/row_partition.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Levels = std::vector<RowPartition>;

/// Throws unless each level's items exist in the next, and the last one's in the input `values`.
void require_nested(const Operation& op, const Levels& levels, int values) {
  require(!levels.empty(), "a ragged tensor needs a row partition");
  require_min_rank(op, values, 1);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const std::int64_t present = i + 1 < levels.size() ? levels[i + 1].rows() : op.shape(values)[0];
    require(levels[i].items() <= present, "row partition {} cuts {} items, but there are {}", i,
            levels[i].items(), present);
  }
}

/// For an op whose inputs before `values` are row splits.
Levels nested_splits(const Operation& op, int values) {
  Levels levels;
  for (int i = 0; i < values; ++i) levels.push_back(RowPartition::of_splits(index_vector(op, i)));
  require_nested(op, levels, values);
  return levels;
}

Levels typed_partitions(const Operation& op) {
  constexpr int first_input = 3;
  const auto kinds = op.attributes().list<std::string>("row_partition_types");
  require(std::ssize(kinds) == op.input_count() - first_input,
          "{} kinds of row partitions do not fit {} inputs", kinds.size(), op.input_count());
  Levels levels;
  std::optional<std::int64_t> rows;
  for (int i = 0; i < std::ssize(kinds); ++i) {
    if (i == 0 && kinds[i] == "FIRST_DIM_SIZE") {
      rows = Shape{op.integer(first_input)}[0];
      continue;
    }
    Ints numbers = index_vector(op, first_input + i);
    if (kinds[i] == "ROW_SPLITS") {
      levels.push_back(RowPartition::of_splits(std::move(numbers)));
    } else {
      require(kinds[i] == "VALUE_ROWIDS" && rows, "row partition {} cannot be {}", i, kinds[i]);
      levels.push_back(RowPartition::of_row_ids(std::move(numbers), *rows));
    }
    rows = levels.back().items();
  }
  require_nested(op, levels, 1);
  return levels;
}

/// The shape that holds everything, with the sizes that the first input states in their place.
Shape dense_shape(const Operation& op, const Levels& levels) {
  Ints dims{levels[0].rows()};
  for (const RowPartition& level : levels) dims.push_back(level.longest());
  dims.insert(dims.end(), op.shape(1).begin() + 1, op.shape(1).end());
  if (op.shape(0).rank() == 0 && op.integer(0) == -1) return Shape(dims);
  const Ints stated = index_vector(op, 0);
  bool fits = stated.size() == dims.size();
  for (std::size_t i = 0; fits && i < dims.size(); ++i) {
    fits = stated[i] == -1 || i <= levels.size() || stated[i] == dims[i];
    if (fits && stated[i] != -1) dims[i] = stated[i];
  }
  require(fits, "a ragged tensor within {} cannot take shape {}", PartialShape{dims},
          PartialShape{stated});
  return Shape(dims);
}

/// Calls `body(coordinates, first, length)` for each innermost row, in order, leaving out what lies
/// beyond `dims`.
template <class Body>
void for_each_innermost_row(const Levels& levels, std::span<const std::int64_t> dims,
                            const Body& body) {
  const std::size_t depth = levels.size();
  Ints coordinates{0};
  // For each open level, the first of the rows that it walks, and how many.
  std::vector<std::pair<std::int64_t, std::int64_t>> open{{0, std::min(levels[0].rows(), dims[0])}};
  while (!open.empty()) {
    if (coordinates.back() == open.back().second) {
      open.pop_back();
      coordinates.pop_back();
      if (!open.empty()) ++coordinates.back();
      continue;
    }
    const RowPartition& level = levels[open.size() - 1];
    const std::int64_t row = open.back().first + coordinates.back();
    const std::int64_t length = std::min(level.length(row), dims[open.size()]);
    if (open.size() == depth) {
      body(coordinates, level.start(row), length);
      ++coordinates.back();
    } else {
      open.emplace_back(level.start(row), length);
      coordinates.push_back(0);
    }
  }
}

Tensors ragged_to_tensor(const Operation& op) {
  const Levels levels = typed_partitions(op);
  const Shape shape = dense_shape(op, levels);
  const Shape item = followed_by({}, op.shape(1), 1);
  const StridedView default_view = broadcast(op.shape(2), item);
  const TensorBuilder result(op.common_dtype(1, 3), shape);
  if (shape.elements() == 0) return {result.tensor};

  const TensorBuilder padding(op.dtype(1), item);
  const RowMover element_mover(op.dtype(1));
  for (std::int64_t i = 0; i < item.elements(); ++i) {
    element_mover.copy(op.value(2).data(), default_view.position(i), padding.data, i);
  }
  const RowMover mover(op.dtype(1), item.elements());
  mover.fill(padding.data, result.data, 0, shape.elements() / item.elements());
  const auto place = [&](const Ints& coordinates, std::int64_t first, std::int64_t length) {
    std::int64_t position = 0;
    for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
      position = (position + coordinates[axis]) * shape[axis + 1];
    }
    mover.copy(op.value(1).data(), first, result.data, position, length);
  };
  for_each_innermost_row(levels, {shape.begin(), shape.end()}, place);
  return {result.tensor};
}

Tensors ragged_to_sparse(const Operation& op) {
  const int input = op.input_count() - 1;
  const Levels levels = nested_splits(op, input);
  const Shape& values = op.shape(input);
  Ints dims{levels[0].rows()};
  for (std::size_t i = 0; i < levels.size(); ++i) {
    require(levels[i].items() == (i + 1 < levels.size() ? levels[i + 1].rows() : values[0]),
            "row partition {} leaves items out", i);
    dims.push_back(levels[i].longest());
  }
  dims.insert(dims.end(), values.begin() + 1, values.end());

  const TensorBuilder indices(DType::int64, {values.elements(), std::ssize(dims)});
  auto* next = indices.as<std::int64_t>();
  const Ints strides = strides_of(values);
  const auto list = [&](const Ints& coordinates, std::int64_t /*first*/, std::int64_t length) {
    for (std::int64_t i = 0; i < length * strides[0]; ++i) {
      next = std::ranges::copy(coordinates, next).out;
      for (int axis = 0; axis < values.rank(); ++axis) *next++ = i / strides[axis] % values[axis];
    }
  };
  for_each_innermost_row(levels, dims, list);
  return {indices.tensor, op.value(input).reshaped({values.elements()}), Tensor::from(dims)};
}

Tensors ragged_gather(const Operation& op) {
  const int input = op.input_count() - 2;
  const Levels levels = nested_splits(op, input);
  const Shape& indices = op.shape(input + 1);
  const int split_count = op.definition().count_outputs(op.attributes(), 0) - 1;
  require(split_count == input + indices.rank() - 1,
          "indices of shape {} do not give ragged rank {}", indices, split_count);
  // Runs of the rows that are picked on the current level: the first, and the one after the last.
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (const std::int64_t index : op.ints(input + 1)) {
    require(index >= 0 && index < levels[0].rows(), "index {} is not in [0, {})", index,
            levels[0].rows());
    runs.emplace_back(index, index + 1);
  }

  Tensors results;
  const auto add_splits = [&](std::int64_t rows, const auto& write_ends) {
    const TensorBuilder splits(DType::int64, {rows + 1});
    splits.as<std::int64_t>()[0] = 0;
    write_ends(splits.as<std::int64_t>());
    results.push_back(splits.tensor.converted(op.dtype(0)));
  };
  for (int axis = 1; axis < indices.rank(); ++axis) {
    const std::int64_t rows = indices.elements(0, axis);
    add_splits(rows, [&](std::int64_t* splits) {
      for (std::int64_t row = 1; row <= rows; ++row) splits[row] = row * indices[axis];
    });
  }
  std::int64_t total = std::ssize(runs);
  for (const RowPartition& level : levels) {
    add_splits(total, [&](std::int64_t* split) {
      for (auto& [first, last] : runs) {
        for (std::int64_t row = first; row < last; ++row, ++split) {
          split[1] = Shape{split[0] + level.length(row)}[0];
        }
        first = level.start(first);
        last = level.start(last);
      }
      total = *split;
    });
  }
  // A scalar index takes a level away.
  if (indices.rank() == 0) results.erase(results.begin());

  const Shape& values = op.shape(input);
  const TensorBuilder picked(op.dtype(input), values.with(0, total));
  const RowMover mover(op.dtype(input), values.elements(1, values.rank()));
  std::int64_t next = 0;
  for (const auto& [first, last] : runs) {
    mover.copy(op.value(input).data(), first, picked.data, next, last - first);
    next += last - first;
  }
  results.push_back(picked.tensor);
  return results;
}

}  // namespace

OpRegistrations ragged_ops() {
  return {
      {"RaggedTensorToTensor(shape: Tshape, values, default_value: T, "
       "row_partition_tensors: num_row_partition_tensors*Tindex) -> result: T; "
       "Tindex, Tshape in index, row_partition_types: list(string)",
       ragged_to_tensor},
      {"RaggedTensorToSparse(rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: T) "
       "-> sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64; "
       "Tsplits in index = int64",
       ragged_to_sparse},
      {"RaggedGather(params_nested_splits: PARAMS_RAGGED_RANK*Tsplits, "
       "params_dense_values: Tvalues, "
       "indices: Tindices) -> output_nested_splits: OUTPUT_RAGGED_RANK*Tsplits, "
       "output_dense_values: Tvalues; Tindices in index, Tsplits in index = int64",
       ragged_gather},
  };
}

}  // namespace troupe
