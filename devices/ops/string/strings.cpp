#include "devices/ops/string/strings.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/schema/strided_view.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types substr(const Operation& op) {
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
    if (shape.rank() == 0) shape = op.shape(i);
    require(op.shape(i).rank() == 0 || op.shape(i) == shape,
            "input {} must be a scalar or of shape {}, got shape {}", i, shape, op.shape(i));
  }
  return {{DType::string, shape}};
}

Types reduce_join(const Operation& op) {
  const std::vector<int> axes = joined_axes(op);
  const bool keeps = op.attribute<bool>("keep_dims");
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

/// The name of one file of a sharded save, or the pattern of all of them.
Tensors sharded_name(const Operation& op) {
  for (int i = 0; i < op.input_count(); ++i) op.require_rank(i, 0);
  const std::string shard = op.input_count() == 3 ? fmt::format("{:05}", op.integer(1)) : "?????";
  return {Tensor::scalar(
      fmt::format("{}-{}-of-{:05}", string_value(op, 0), shard, op.integer(op.input_count() - 1)))};
}

}  // namespace

std::string_view strip_spaces(std::string_view text) {
  const std::size_t first = text.find_first_not_of(ascii_spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(ascii_spaces) + 1 - first);
}

const std::string& string_value(const Operation& op, int input) {
  op.require_type(input, {DType::string});
  return op.value(input).values<std::string>()[0];
}

bool counts_characters(const Operation& op) {
  return op.attribute<std::string>("unit") == "UTF8_CHAR";
}

bool changes_unicode_case(const Operation& op) {
  return !op.attribute<std::string>("encoding").empty();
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

OpRegistrations string_ops() {
  return {
      {"ReduceJoin(inputs: string, reduction_indices: int32) -> output: string; "
       "keep_dims = false, separator = ''",
       reduce_join},
      {"ShardedFilename(basename: string, shard, num_shards: int32) -> filename: string",
       sharded_name},
      {"ShardedFilespec(basename: string, num_shards: int32) -> filename: string", sharded_name},
      {"StringJoin(inputs: N*string) -> output: string; separator = ''", string_join},
      {"StringLength(input: string) -> output: int32; unit in 'BYTE'|'UTF8_CHAR' = 'BYTE'",
       per_string<DType::int32>},
      {"StringLower|StringUpper(input: string) -> output: string; encoding in ''|'utf-8' = ''",
       per_string<DType::string>},
      {"StringStrip(input: string) -> output: string", per_string<DType::string>},
      {"StringToHashBucket(string_tensor: string) -> output: int64; num_buckets: int", hash_bucket},
      {"StringToHashBucketFast(input: string) -> output: int64; num_buckets: int", hash_bucket},
      {"StringToHashBucketStrong(input: string) -> output: int64; "
       "num_buckets: int, key: list(int)",
       keyed_hash_bucket},
      {"Substr(input: string, pos, len: T) -> output: string; "
       "T in index, unit in 'BYTE'|'UTF8_CHAR' = 'BYTE'",
       substr},
      {"UnsortedSegmentJoin(inputs: string, segment_ids: Tindices, num_segments: Tnumsegments) "
       "-> output: string; Tindices in index, Tnumsegments in index = int32, separator = ''",
       segment_join},
  };
}

}  // namespace troupe
