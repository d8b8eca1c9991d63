// The ops that save and restore checkpoints. Their errors have TensorFlow's codes, even where the
// loader of models has better ones.
#include <algorithm>
#include <sstream>

#include "devices/ops/string/strings.hpp"
#include "devices/ops/support/cancellation.hpp"
#include "messages/support/fail.hpp"
#include "runtime/c_api/files/checkpoint_files.hpp"
#include "runtime/c_api/files/op_tables.hpp"
#include "runtime/c_api/files/paths.hpp"
#include "runtime/formats/io/durable_files.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe::c_api {
namespace {

namespace fs = std::filesystem;

using Strings = std::span<const std::string>;

struct ShapeAndSlice {
  Shape whole;
  Slice slice;
};

/// Parses "4 6 0,2:-", where no shape is known to compare it with.
ShapeAndSlice parse_shape_and_slice(const std::string& text) {
  const std::size_t last_space = text.rfind(' ');
  require(last_space != std::string::npos && text.find("  ") == std::string::npos &&
              text.find(",-") == std::string::npos && !text.ends_with(' '),
          "'{}' is not a shape and a slice", text);
  Shape whole;
  std::istringstream sizes(text.substr(0, last_space));
  for (std::int64_t size = 0; sizes >> size;) whole.push_back(size);
  if (sizes.eof() && std::ranges::count(text, ':') + 1 != whole.rank()) {
    fail(Code::internal, "the slice '{}' does not have {} axes", text, whole.rank());
  }
  const Slice slice = Slice::parse(text, whole);
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const auto [start, length] = slice.extents[axis];
    require(start >= 0 && length != 0, "the slice '{}' is empty or starts before 0", text);
    if (length > whole[axis] - start) {
      fail(Code::internal, "the slice '{}' does not fit axis {}", text, axis);
    }
  }
  return {whole, slice};
}

/// An input with one string for each of `count` tensors.
Strings string_for_each_tensor(const Operation& op, int input, std::int64_t count) {
  require(op.shape(input) == Shape{count}, "'{}' has shape {}, but there are {} tensors",
          op.definition().inputs[input].name, op.shape(input), count);
  return op.value(input).values<std::string>();
}

const std::string& only_string(const Operation& op, int input) {
  require(op.shape(input).elements() == 1, "'{}' must be one string, got shape {}",
          op.definition().inputs[input].name, op.shape(input));
  return op.value(input).values<std::string>()[0];
}

Tensors save_v2(const Operation& op) {
  constexpr int first_tensor = 3;
  const int count = op.input_count() - first_tensor;
  const fs::path prefix = local_path(only_string(op, 0));
  const Strings names = string_for_each_tensor(op, 1, count);
  const Strings slices = string_for_each_tensor(op, 2, count);
  CheckpointWriter writer;
  for (int i = 0; i < count; ++i) {
    with_context(fmt::format("tensor '{}'", names[i]), [&] {
      const Tensor& value = op.value(first_tensor + i);
      if (slices[i].empty()) return writer.add(names[i], value);
      const auto [whole, slice] = parse_shape_and_slice(slices[i]);
      writer.add_slice(names[i], whole, slice, value);
    });
  }
  save_checkpoint(writer, prefix);
  return {};
}

/// A checkpoint of version 1 is a LevelDB table, which ends with a magic number.
bool is_leveldb_table(const fs::path& path) {
  constexpr std::uint64_t magic = 0xdb4775248b80fb57;
  std::uint64_t ending = 0;
  catch_status([&] {
    const UniqueFd file = open_regular_file(path);
    read_at(file, size_of_file(file) - std::int64_t{sizeof ending}, &ending, sizeof ending);
  });
  return ending == magic;
}

Checkpoint open_checkpoint(const std::string& name) {
  const fs::path prefix = local_path(name);
  if (path_exists(index_path_of(prefix))) return Checkpoint(prefix);
  if (name.ends_with(".index")) {
    fail(Code::not_found, "there is no checkpoint {}: leave out '.index'", name);
  }
  const std::vector<std::string> files = matching_paths(name);
  if (files.empty()) fail(Code::not_found, "there is no checkpoint {}", name);
  if (!is_leveldb_table(files[0])) fail(Code::data_loss, "{} is not a checkpoint", files[0]);
  fail(Code::unimplemented, "{} is a V1 checkpoint, and only V2 is supported", files[0]);
}

void require_all_pieces(const Checkpoint& checkpoint, const Checkpoint::Location& location) {
  std::int64_t missing = location.wanted.size.elements();
  for (const auto& [key, entry, block] : location.pieces) {
    missing -= location.wanted.overlap(block).value().size.elements();
    if (missing < 0) fail(Code::internal, "its saved slices overlap");
    if (entry.offset() >= 0 &&
        entry.size() > checkpoint.shard_size(entry.shard()) - entry.offset()) {
      fail(Code::out_of_range, "shard {} is cut short", entry.shard());
    }
  }
  require(missing == 0, "its saved slices lack {} of the elements to restore", missing);
}

/// Finds all tensors before it reads any, so that a wrong name fails at once.
Tensors restore_tensors(const std::string& prefix, Strings names, Strings slices,
                        std::span<const DType> dtypes) {
  const Checkpoint checkpoint = open_checkpoint(prefix);
  std::vector<Checkpoint::Location> locations;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!slices[i].empty()) parse_shape_and_slice(slices[i]);
    locations.push_back(checkpoint.locate(names[i], slices[i]));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    with_context(fmt::format("'{}' in {}", names[i], prefix), [&] {
      require(locations[i].dtype == dtypes[i], "it is {}, not {}", locations[i].dtype, dtypes[i]);
      require_all_pieces(checkpoint, locations[i]);
    });
  }
  Tensors values;
  for (const Checkpoint::Location& location : locations) {
    check_cancelled();
    values.push_back(checkpoint.read(location).value);
  }
  return values;
}

Tensors restore_v2(const Operation& op) {
  const std::span<const DType> dtypes = op.attributes().list<DType>("dtypes");
  return restore_tensors(only_string(op, 0), string_for_each_tensor(op, 1, std::ssize(dtypes)),
                         string_for_each_tensor(op, 2, std::ssize(dtypes)), dtypes);
}

Tensors restore_one(const Operation& op) {
  const std::string slice = op.input_count() == 3 ? only_string(op, 2) : "";
  return restore_tensors(only_string(op, 0), {&only_string(op, 1), 1}, {&slice, 1},
                         {&op.attributes().get<DType>("dt"), 1});
}

Tensors merge_v2(const Operation& op) {
  op.require_rank(0, 1);
  const fs::path destination = local_path(string_value(op, 1));
  std::vector<fs::path> parts;
  for (const std::string& name : op.value(0).values<std::string>()) {
    const fs::path part = local_path(name);
    const bool exists = path_exists(index_path_of(part));
    require(exists || op.attribute<bool>("allow_missing_files"), "there is no checkpoint {}", name);
    if (exists) parts.push_back(part);
  }
  require(!parts.empty(), "there is no checkpoint to merge");
  merge_checkpoints(parts, destination);
  if (!op.attribute<bool>("delete_old_dirs")) return {};
  // This removes only empty folders, which the destination's is not.
  for (const fs::path& part : parts) rmdir(part.parent_path().c_str());
  return {};
}

}  // namespace

OpRegistrations saver_ops() {
  return {
      {"_SaveV2(prefix, tensor_names, shape_and_slices: string, tensors: dtypes...)", save_v2,
       Trait::stateful},
      {"_RestoreV2(prefix, tensor_names, shape_and_slices: string) -> tensors: dtypes...",
       restore_v2, Trait::stateful},
      {"_Restore(file_pattern, tensor_name: string) -> tensor: dt; preferred_shard = -1",
       restore_one, Trait::stateful},
      {"_RestoreSlice(file_pattern, tensor_name, shape_and_slice: string) -> tensor: dt; "
       "preferred_shard = -1",
       restore_one, Trait::stateful},
      {"_MergeV2Checkpoints(checkpoint_prefixes, destination_prefix: string); "
       "delete_old_dirs = true, allow_missing_files = false",
       merge_v2, Trait::stateful},
  };
}

}  // namespace troupe::c_api
