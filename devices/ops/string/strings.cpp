#include "devices/ops/string/strings.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/strided_view.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

Types string_length(const Operation& op) {
  counts_characters(op);
  return per_string<DType::int32>(op);
}

Types change_case(const Operation& op) {
  changes_all_letters(op);
  return per_string<DType::string>(op);
}

Types substr(const Operation& op) {
  counts_characters(op);
  require_strings(op, 0);
  op.require_index_dtype(1);
  op.require_type(2, op.input(1));
  const Shape shape = broadcast_shape(op.shape(0), op.shape(1));
  if (shape.rank() > 2 && op.shape(1).rank() > 0 && op.shape(0) != op.shape(1)) {
    fail(Code::unimplemented, "shapes {} and {} broadcast to more than 2 dimensions", op.shape(0),
         op.shape(1));
  }
  return {{DType::string, shape}};
}

Types string_join(const Operation& op) {
  Shape shape;
  for (int i = 0; i < op.input_count(); ++i) {
    require_strings(op, i);
    if (shape.rank() == 0) shape = op.shape(i);
    require(op.shape(i).rank() == 0 || op.shape(i) == shape,
            "input {} must be a scalar or of shape {}, got shape {}", i, shape, op.shape(i));
  }
  return {{DType::string, shape}};
}

Types reduce_join(const Operation& op) {
  require_strings(op, 0);
  const std::vector<int> axes = joined_axes(op);
  const bool keeps = op.attributes().get("keep_dims", false);
  Shape shape;
  for (int axis = 0; axis < op.shape(0).rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(op.shape(0)[axis]);
    } else if (keeps) {
      shape.push_back(1);
    }
  }
  return {{DType::string, shape}};
}

Types segment_join(const Operation& op) {
  require_strings(op, 0);
  op.require_index_dtype(1);
  op.require_rank(2, 0);
  const Shape& data = op.shape(0);
  const Shape& ids = op.shape(1);
  require(ids.rank() >= 1 && ids.rank() <= data.rank() &&
              std::equal(ids.begin(), ids.end(), data.begin()),
          "segment ids of shape {} do not fit strings of shape {}", ids, data);
  Shape shape{op.integer(2)};
  require(shape[0] > 0 || ids.elements() == 0, "there are segment ids but no segments");
  for (int axis = ids.rank(); axis < data.rank(); ++axis) shape.push_back(data[axis]);
  return {{DType::string, shape}};
}

Types hash_bucket(const Operation& op) {
  const auto buckets = op.attributes().get<std::int64_t>("num_buckets");
  require(buckets >= 1, "num_buckets must be positive, got {}", buckets);
  return per_string<DType::int64>(op);
}

Types keyed_hash_bucket(const Operation& op) {
  const std::size_t numbers = op.attributes().list<std::int64_t>("key").size();
  require(numbers == 2, "the key must have 2 numbers, got {}", numbers);
  return hash_bucket(op);
}

}  // namespace

std::string_view strip_spaces(std::string_view text) {
  const std::size_t first = text.find_first_not_of(ascii_spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(ascii_spaces) + 1 - first);
}

void require_strings(const Operation& op, int input) {
  require(op.dtype(input) == DType::string, "input {} must be string, got {}", input,
          op.dtype(input));
}

const std::string& string_value(const Operation& op, int input) {
  op.require_type(input, {DType::string});
  return op.value(input).values<std::string>()[0];
}

bool counts_characters(const Operation& op) {
  const auto unit = op.attributes().get<std::string>("unit", "BYTE");
  require(unit == "BYTE" || unit == "UTF8_CHAR", "unit must be BYTE or UTF8_CHAR, got '{}'", unit);
  return unit == "UTF8_CHAR";
}

bool changes_all_letters(const Operation& op) {
  const auto encoding = op.attributes().get<std::string>("encoding", "");
  require(encoding.empty() || encoding == "utf-8", "encoding must be utf-8 or empty, got '{}'",
          encoding);
  return !encoding.empty();
}

std::vector<int> joined_axes(const Operation& op) {
  const int rank = op.shape(0).rank();
  std::vector<int> axes;
  for (const std::int64_t given : op.ints(1)) {
    if (given < -rank || given >= rank) {
      fail(Code::out_of_range, "shape {} has no axis {}", op.shape(0), given);
    }
    const int axis = resolve_axis(given, rank);
    require(std::ranges::count(axes, axis) == 0, "axis {} is listed twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

OpDefinitions string_ops() {
  constexpr Family family = Family::own_kernel;
  return {
      {"ReduceJoin", {2}, family, reduce_join, {"keep_dims", "separator"}},
      {"StringJoin", {Arity::any}, family, string_join, {"separator"}},
      {"StringLength", {1}, family, string_length, {"unit"}},
      {"StringLower", {1}, family, change_case, {"encoding"}},
      {"StringStrip", {1}, family, per_string<DType::string>},
      {"StringToHashBucket", {1}, family, hash_bucket, {"num_buckets"}},
      {"StringToHashBucketFast", {1}, family, hash_bucket, {"num_buckets"}},
      {"StringToHashBucketStrong", {1}, family, keyed_hash_bucket, {"num_buckets", "key"}},
      {"StringUpper", {1}, family, change_case, {"encoding"}},
      {"Substr", {3}, family, substr, {"unit"}},
      {"UnsortedSegmentJoin", {3}, family, segment_join, {"separator"}},
  };
}

}  // namespace troupe
