#include "runtime/formats/checkpoint/checkpoint_writer.hpp"

#include <google/protobuf/io/coded_stream.h>

#include "devices/ops/support/cancellation.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/checkpoint/checksum.hpp"
#include "runtime/formats/io/durable_files.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {
namespace {

/// The version of the format, which readers check.
constexpr int bundle_version = 1;

schema::CheckpointEntry entry_of_type(DType dtype, const Shape& shape) {
  if (dtype != DType::string && holds_objects(dtype)) {
    fail(Code::unimplemented, "a tensor of {} cannot be saved", dtype);
  }
  schema::CheckpointEntry entry;
  entry.set_dtype(static_cast<int>(dtype));
  schema::Tensor encoded;
  encode_type({dtype, shape}, encoded);
  *entry.mutable_shape() = encoded.shape();
  return entry;
}

/// The bytes that `read_strings` describes. Adds them to `checksum`.
Tensor encode_strings(std::span<const std::string> strings, Checksum& checksum) {
  using google::protobuf::io::CodedOutputStream;
  std::int64_t size = sizeof(std::uint32_t);
  for (const std::string& text : strings) {
    if (!std::in_range<std::uint32_t>(text.size())) {
      fail(Code::unimplemented, "a string of {} bytes cannot be saved", text.size());
    }
    const auto length = static_cast<std::uint32_t>(text.size());
    checksum.add(&length, sizeof length);
    size += static_cast<std::int64_t>(CodedOutputStream::VarintSize32(length) + length);
  }
  return Tensor::build(DType::uint8, {size}, [&](void* memory) {
    auto* next = static_cast<std::uint8_t*>(memory);
    for (const std::string& text : strings) {
      next = CodedOutputStream::WriteVarint32ToArray(text.size(), next);
    }
    const std::uint8_t* after_lengths = next;
    next = CodedOutputStream::WriteLittleEndian32ToArray(checksum.masked(), next);
    for (const std::string& text : strings) next = std::ranges::copy(text, next).out;
    checksum.add(after_lengths, next - after_lengths);
  });
}

}  // namespace

CheckpointWriter::CheckpointWriter() {
  schema::CheckpointHeader header;
  header.set_shards(1);
  header.mutable_version()->set_producer(bundle_version);
  entries_[""] = header.SerializeAsString();
}

CheckpointWriter::CheckpointWriter(const Checkpoint& source, const std::set<std::string>& replaced)
    : entries_(source.entries()) {
  for (const auto& [key, entry] : entries_) {
    if (!key.empty() && !replaced.contains(key)) kept_bytes_.emplace(key, source.read_bytes(key));
  }
  set_shard_count(entries_, 1);
}

void CheckpointWriter::add(const std::string& name, const Tensor& value) {
  check_cancelled();
  schema::CheckpointEntry entry = entry_of_type(value.dtype(), value.shape());
  Checksum checksum;
  Tensor bytes = value;
  if (value.dtype() == DType::string) {
    bytes = encode_strings(value.values<std::string>(), checksum);
  } else {
    checksum.add(value.data(), value.byte_size());
  }
  entry.set_size(static_cast<std::int64_t>(bytes.byte_size()));
  entry.set_masked_crc32c(checksum.masked());
  add_index_entry(entries_, name, entry);
  kept_bytes_.emplace(name, std::move(bytes));
}

void CheckpointWriter::add_slice(const std::string& name, const Shape& whole, const Slice& slice,
                                 const Tensor& value) {
  const Shape size = Block(slice, whole).size;
  require(size == value.shape(), "its slice has shape {}, but its value has shape {}", size,
          value.shape());
  if (size == whole) return add(name, value);
  schema::CheckpointEntry entry = entry_of_type(value.dtype(), whole);
  schema::CheckpointEntry::Slice& stored = *entry.add_slices();
  for (const auto [start, length] : slice.extents) {
    auto& extent = *stored.add_extents();
    extent.set_start(start);
    if (length != Slice::all) extent.set_length(length);
  }
  add(slice.key(name), value);
  add_index_entry(entries_, name, entry);
}

std::size_t CheckpointWriter::bytes() const {
  // Room for the table's own blocks, and for the small files that are saved beside it.
  constexpr std::size_t margin = 16 << 10;
  std::size_t total = margin;
  for (const auto& [key, serialised] : entries_) {
    schema::CheckpointEntry entry;
    if (!key.empty()) parse_message(serialised, entry, key);
    total += key.size() + serialised.size() + entry.size();
  }
  return total;
}

CheckpointIndex CheckpointWriter::write_shard(const std::filesystem::path& file,
                                              const std::map<std::string, Tensor>& values) const {
  CheckpointIndex index = entries_;
  std::vector<std::string_view> shard;
  std::int64_t offset = 0;
  for (auto& [key, serialised] : index) {
    if (key.empty()) continue;
    schema::CheckpointEntry entry;
    parse_message(serialised, entry, key);
    // A sliced variable has no bytes of its own: each slice is another entry.
    if (entry.slices_size() > 0) continue;
    const auto kept = kept_bytes_.find(key);
    const Tensor& value = kept != kept_bytes_.end() ? kept->second : values.at(key);
    if (std::cmp_not_equal(entry.size(), value.byte_size())) {
      fail(Code::failed_precondition, "'{}' has changed its size since the model was read", key);
    }
    if (kept == kept_bytes_.end()) {
      entry.set_masked_crc32c(Checksum().add(value.data(), value.byte_size()).masked());
    }
    entry.set_shard(0);
    entry.set_offset(offset);
    serialised = entry.SerializeAsString();
    shard.emplace_back(static_cast<const char*>(value.data()), value.byte_size());
    offset += entry.size();
  }
  write_file(file, shard);
  return index;
}

void CheckpointWriter::write(const std::filesystem::path& prefix,
                             const std::map<std::string, Tensor>& values) const {
  const CheckpointIndex index = write_shard(shard_path_of(prefix, 0, 1), values);
  write_file(index_path_of(prefix), {serialise_checkpoint_index(index)});
}

}  // namespace troupe
