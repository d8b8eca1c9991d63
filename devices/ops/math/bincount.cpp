// Ops that count values into bins.
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// The output has a row of bins for each index of `batch`. The op's last two inputs are the number
/// of bins and the weights.
Types bins(const Operation& op, int values, Shape batch) {
  const int weights = op.input_count() - 1;
  require(op.shape(weights).elements() == 0 || op.shape(weights) == op.shape(values),
          "weights of shape {} do not fit values of shape {}", op.shape(weights), op.shape(values));
  batch.push_back(index_scalar(op, weights - 1));
  // No kernel runs for an empty output, so the values are checked here.
  if (batch.elements() == 0) {
    for (const std::int64_t value : op.ints(values))
      require(value >= 0, "value {} is negative", value);
  }
  return {{op.dtype(weights), batch}};
}

Types bincount(const Operation& op) {
  return bins(op, 0, {});
}

Types dense_bincount(const Operation& op) {
  const Shape& values = op.shape(0);
  require(values.rank() <= 2, "the values have at most 2 dimensions, got shape {}", values);
  return bins(op, 0, leading_dims(values, values.rank() == 2 ? 1 : 0));
}

Types ragged_bincount(const Operation& op) {
  require(op.shape(0).elements() > 0, "the splits are empty");
  return bins(op, 1, {op.shape(0).elements() - 1});
}

Types sparse_bincount(const Operation& op) {
  op.require_rank(1, 1);
  const Ints dense = index_vector(op, 2);
  require(!dense.empty(), "the dense shape is empty");
  op.require_type(0, {DType::int64, {op.shape(1)[0], std::ssize(dense)}});
  return bins(op, 1, dense.size() == 1 ? Shape() : Shape{dense[0]});
}

Types histogram(const Operation& op) {
  op.require_type(1, {op.dtype(0), {2}});
  const std::int64_t count = index_scalar(op, 2);
  require(count > 0, "nbins must be positive, got {}", count);
  return {{op.attribute<DType>("dtype"), {count}}};
}

}  // namespace

OpRegistrations bincount_ops() {
  return {
      {"Bincount(arr, size: int32, weights: T) -> bins: T; T in float32|float64|index", bincount},
      {"DenseBincount(input, size: Tidx, weights: T) -> output: T; "
       "Tidx in index, T in float32|float64|index, binary_output = false",
       dense_bincount},
      {"RaggedBincount(splits: int64, values, size: Tidx, weights: T) -> output: T; "
       "Tidx in index, T in float32|float64|index, binary_output = false",
       ragged_bincount},
      {"SparseBincount(indices: int64, values: Tidx, dense_shape: int64, size: Tidx, weights: T) "
       "-> output: T; Tidx in index, T in float32|float64|index, binary_output = false",
       sparse_bincount},
      {"HistogramFixedWidth(values, value_range: T, nbins: int32) -> out: dtype; "
       "T in reals, dtype in index = int32",
       histogram},
  };
}

}  // namespace troupe
