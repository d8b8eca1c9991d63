#include <numeric>

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/sparse/ragged_rows.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/codecs/example_codec.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using FeatureKeys = std::span<const std::string>;

/// A feature that becomes a dense tensor, with one row for each example.
class DenseFeature {
 public:
  DenseFeature(std::string_view key, const PartialShape& shape, const Tensor& fallback)
      : key_(key), fallback_(fallback) {
    require(shape.dims.has_value(), "the shape of feature '{}' has no rank", key);
    const std::span<const std::int64_t> dims = *shape.dims;
    is_padded_ = !dims.empty() && dims[0] < 0;
    item_ = Shape(dims.subspan(is_padded_ ? 1 : 0));
    const std::int64_t given = fallback.shape().elements();
    require(is_padded_ ? given == 1 : given == 0 || fallback.shape() == item_,
            "a default of shape {} does not fit feature '{}' of shape {}", fallback.shape(), key,
            shape);
  }

  /// `batch` is the shape of the serialised examples.
  Tensor arrange(const FeatureColumn& column, Shape batch) const {
    const std::int64_t examples = batch.elements();
    std::int64_t longest = 0;
    for (std::int64_t i = 0; i < examples; ++i) {
      check(column, i);
      longest = std::max(longest, column.length(i));
    }
    if (is_padded_) batch.push_back(longest / std::max<std::int64_t>(item_.elements(), 1));
    for (const std::int64_t size : item_) batch.push_back(size);
    if (column.splits.back() == batch.elements()) return column.values.reshaped(batch);
    const std::int64_t width = batch.elements() / examples;
    return Tensor::build(fallback_.dtype(), batch, [&](void* rows) {
      switch (fallback_.dtype()) {
        case DType::string: return fill(column, width, static_cast<std::string*>(rows));
        case DType::float32: return fill(column, width, static_cast<float*>(rows));
        default: return fill(column, width, static_cast<std::int64_t*>(rows));
      }
    });
  }

 private:
  void check(const FeatureColumn& column, std::int64_t example) const {
    const std::int64_t length = column.length(example);
    const std::int64_t size = item_.elements();
    if (!column.present[example]) {
      require(fallback_.shape().elements() > 0, "example {} lacks the required feature '{}'",
              example, key_);
    } else {
      require(is_padded_ && size > 0 ? length % size == 0 : length == size,
              "feature '{}' of example {} has {} values, which do not fit {}shape {}", key_,
              example, length, is_padded_ ? "items of " : "", item_);
    }
  }

  template <class T>
  void fill(const FeatureColumn& column, std::int64_t width, T* row) const {
    const T* values = column.values.values<T>().data();
    const T* fallback = fallback_.values<T>().data();
    for (std::int64_t i = 0; i < std::ssize(column.present); ++i, row += width) {
      std::copy_n(values + column.splits[i], column.length(i), row);
      for (std::int64_t j = column.length(i); j < width; ++j) row[j] = fallback[is_padded_ ? 0 : j];
    }
  }

  std::string_view key_;
  Tensor fallback_;
  /// With padding, an example has any number of items, and otherwise one.
  bool is_padded_ = false;
  Shape item_;
};

void add_requests(FeatureKeys keys, std::span<const DType> dtypes,
                  std::vector<FeatureRequest>& requests) {
  require(keys.size() == dtypes.size(), "{} keys have {} dtypes", keys.size(), dtypes.size());
  for (std::size_t i = 0; i < keys.size(); ++i) requests.push_back({keys[i], dtypes[i]});
}

/// All indices, then all values, then all shapes.
Tensors sparse_outputs(std::span<const FeatureColumn> columns, bool is_batch) {
  Tensors outputs(3 * columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Tensor& indices = outputs[i];
    Tensor& shape = outputs[(2 * columns.size()) + i];
    outputs[columns.size() + i] = columns[i].values;
    if (is_batch) {
      const SparseRows rows(columns[i].splits);
      indices = rows.indices;
      shape = rows.shape;
    } else {
      Ints positions(columns[i].length(0));
      std::iota(positions.begin(), positions.end(), 0);
      indices = Tensor::from(positions, {std::ssize(positions), 1});
      shape = {columns[i].length(0)};
    }
  }
  return outputs;
}

/// The examples are the first input, and the dense features' defaults start at `first_default`.
Tensors parse(const Operation& op, std::int64_t first_default, FeatureKeys sparse_keys,
              FeatureKeys dense_keys, FeatureKeys ragged_keys = {}) {
  const Attributes& attributes = op.attributes();
  const auto shapes = attributes.list<PartialShape>("dense_shapes");
  const auto split_dtypes = attributes.list<DType>("ragged_split_types");
  require(shapes.size() == dense_keys.size() &&
              op.input_count() - first_default == std::ssize(dense_keys),
          "{} dense keys have {} shapes and {} defaults", dense_keys.size(), shapes.size(),
          op.input_count() - first_default);
  require(split_dtypes.size() == ragged_keys.size(), "{} ragged keys have {} dtypes of splits",
          ragged_keys.size(), split_dtypes.size());
  const auto sparse_count =
      attributes.get<std::int64_t>(op.op() == "ParseExample" ? "Nsparse" : "num_sparse");
  require(sparse_count == std::ssize(sparse_keys), "expected {} sparse keys, got {}", sparse_count,
          sparse_keys.size());

  std::vector<FeatureRequest> requests;
  add_requests(dense_keys, attributes.list<DType>("Tdense"), requests);
  std::vector<DenseFeature> dense;
  for (int i = 0; i < std::ssize(dense_keys); ++i) {
    const Tensor& fallback = op.value(static_cast<int>(first_default) + i);
    require(fallback.dtype() == requests[i].dtype, "the default of feature '{}' is {}, not {}",
            dense_keys[i], fallback.dtype(), requests[i].dtype);
    dense.emplace_back(dense_keys[i], shapes[i], fallback);
  }
  add_requests(sparse_keys, attributes.list<DType>("sparse_types"), requests);
  add_requests(ragged_keys, attributes.list<DType>("ragged_value_types"), requests);

  const auto columns = decode_examples(op.value(0).values<std::string>(), requests);
  const bool is_batch = op.shape(0).rank() > 0;
  Tensors outputs =
      sparse_outputs(std::span(columns).subspan(dense.size(), sparse_keys.size()), is_batch);
  for (std::size_t i = 0; i < dense.size(); ++i) {
    outputs.push_back(dense[i].arrange(columns[i], op.shape(0)));
  }
  const auto ragged = std::span(columns).last(ragged_keys.size());
  for (const FeatureColumn& column : ragged) outputs.push_back(column.values);
  for (std::size_t i = 0; i < ragged.size(); ++i) {
    outputs.push_back(index_tensor(is_batch ? ragged[i].splits : Ints(), split_dtypes[i]));
  }
  return outputs;
}

void check_names(const Operation& op) {
  require(op.shape(1).elements() == 0 || op.shape(1) == op.shape(0),
          "names of shape {} do not fit examples of shape {}", op.shape(1), op.shape(0));
}

Tensors parse_example(const Operation& op) {
  op.require_rank(0, 1);
  check_names(op);
  std::vector<std::string> keys;
  const auto take_keys = [&](std::string_view count) {
    for (auto left = op.attributes().get<std::int64_t>(count); left > 0; --left) {
      keys.push_back(string_value(op, 2 + static_cast<int>(keys.size())));
    }
    return keys.size();
  };
  const std::size_t sparse = take_keys("Nsparse");
  take_keys("Ndense");
  return parse(op, 2 + std::ssize(keys), FeatureKeys(keys).first(sparse),
               FeatureKeys(keys).subspan(sparse));
}

Tensors parse_example_v2(const Operation& op) {
  require(op.shape(0).rank() <= 1, "the examples must be a scalar or a vector, got shape {}",
          op.shape(0));
  check_names(op);
  const auto keys = [&](int input) { return op.value(input).values<std::string>(); };
  return parse(op, 5, keys(2), keys(3), keys(4));
}

Tensors parse_single_example(const Operation& op) {
  op.require_rank(0, 0);
  return parse(op, 1, op.attributes().list<std::string>("sparse_keys"),
               op.attributes().list<std::string>("dense_keys"));
}

}  // namespace

OpRegistrations parse_example_ops() {
  return {
      {"ParseExample(serialized, names: string, sparse_keys: Nsparse*string, "
       "dense_keys: Ndense*string, dense_defaults: Tdense...) -> sparse_indices: Nsparse*int64, "
       "sparse_values: sparse_types..., sparse_shapes: Nsparse*int64, dense_values: Tdense...; "
       "sparse_types, Tdense in float32|int64|string, dense_shapes: list(shape)",
       parse_example},
      {"ParseExampleV2(serialized, names, sparse_keys, dense_keys, ragged_keys: string, "
       "dense_defaults: Tdense...) -> sparse_indices: num_sparse*int64, "
       "sparse_values: sparse_types..., sparse_shapes: num_sparse*int64, "
       "dense_values: Tdense..., ragged_values: ragged_value_types..., "
       "ragged_row_splits: ragged_split_types...; Tdense, sparse_types, "
       "ragged_value_types in float32|int64|string, ragged_split_types in index, "
       "dense_shapes: list(shape)",
       parse_example_v2},
      {"ParseSingleExample(serialized: string, dense_defaults: Tdense...) "
       "-> sparse_indices: num_sparse*int64, sparse_values: sparse_types..., "
       "sparse_shapes: num_sparse*int64, dense_values: Tdense...; "
       "sparse_types, Tdense in float32|int64|string, sparse_keys, dense_keys: list(string), "
       "dense_shapes: list(shape)",
       parse_single_example},
  };
}

}  // namespace troupe
