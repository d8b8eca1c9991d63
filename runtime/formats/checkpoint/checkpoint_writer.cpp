#include "runtime/formats/checkpoint/checkpoint_writer.hpp"

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/io/durable_files.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {
namespace {

struct TableSink final : leveldb::WritableFile {
  leveldb::Status Append(const leveldb::Slice& data) override {
    bytes.append(data.data(), data.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

  std::string bytes;
};

std::string table_of(const std::map<std::string, std::string>& entries) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  TableSink table;
  leveldb::TableBuilder builder(options, &table);
  for (const auto& [key, value] : entries) builder.Add(key, value);
  if (const leveldb::Status status = builder.Finish(); !status.ok()) {
    fail(Code::internal, "cannot build a checkpoint's index: {}", status.ToString());
  }
  return std::move(table.bytes);
}

}  // namespace

CheckpointWriter::CheckpointWriter(const Checkpoint& source, const std::set<std::string>& replaced)
    : entries_(source.entries()) {
  for (const auto& [key, entry] : entries_) {
    if (!key.empty() && !replaced.contains(key)) kept_bytes_.emplace(key, source.read_bytes(key));
  }
  schema::CheckpointHeader header;
  parse_message(entries_.at(""), header, "the checkpoint's header");
  header.set_shards(1);
  entries_[""] = header.SerializeAsString();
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

void CheckpointWriter::write(const std::filesystem::path& prefix,
                             const std::map<std::string, Tensor>& values) const {
  std::map<std::string, std::string> index = entries_;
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
    if (kept == kept_bytes_.end()) entry.set_masked_crc32c(masked_checksum(value));
    entry.set_shard(0);
    entry.set_offset(offset);
    serialised = entry.SerializeAsString();
    shard.emplace_back(static_cast<const char*>(value.data()), value.byte_size());
    offset += entry.size();
  }
  write_file(prefix.string() + ".data-00000-of-00001", shard);
  write_file(prefix.string() + ".index", {table_of(index)});
}

}  // namespace troupe
