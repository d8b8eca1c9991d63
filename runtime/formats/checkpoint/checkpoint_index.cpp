#include "runtime/formats/checkpoint/checkpoint_index.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <leveldb/table_builder.h>

#include <memory>

#include "messages/codecs/schema_codec.hpp"
#include "messages/support/fail.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {
namespace {

constexpr int footer_bytes = 48;
// Keys are prefix-compressed and blocks can be listed twice, so a small table could expand without
// bound.
constexpr std::size_t max_growth = 64;

void check(const leveldb::Status& status) {
  if (!status.ok()) fail(Code::data_loss, "it is damaged or cut short ({})", status.ToString());
}

struct TableSource final : leveldb::RandomAccessFile {
  leveldb::Status Read(std::uint64_t offset, std::size_t count, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    if (offset > bytes.size() || count > bytes.size() - offset) {
      return leveldb::Status::Corruption("a block lies beyond the end");
    }
    *result = {bytes.data() + offset, count};
    return {};
  }

  std::string bytes;
};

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

// The footer has no checksum, and LevelDB allocates the sizes that it states: those of two blocks.
void check_footer(const std::string& bytes) {
  if (bytes.size() < footer_bytes) check(leveldb::Status::Corruption("no footer"));
  google::protobuf::io::CodedInputStream footer(
      reinterpret_cast<const std::uint8_t*>(bytes.data() + bytes.size() - footer_bytes),
      footer_bytes);
  for (int i = 0; i < 4; ++i) {
    std::uint64_t offset_or_size = 0;
    if (!footer.ReadVarint64(&offset_or_size) || offset_or_size > bytes.size()) {
      check(leveldb::Status::Corruption("bad footer"));
    }
  }
}

}  // namespace

CheckpointIndex parse_checkpoint_index(std::string bytes) {
  TableSource file;
  file.bytes = std::move(bytes);
  check_footer(file.bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  check(leveldb::Table::Open(options, &file, file.bytes.size(), &opened));
  const std::unique_ptr<leveldb::Table> table(opened);

  CheckpointIndex entries;
  std::size_t total_bytes = 0;
  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    total_bytes += 1 + entry->key().size() + entry->value().size();
    if (total_bytes / max_growth > file.bytes.size()) {
      check(leveldb::Status::Corruption("its entries are far larger than itself"));
    }
    entries[entry->key().ToString()] = entry->value().ToString();
  }
  check(entry->status());
  return entries;
}

std::string serialise_checkpoint_index(const CheckpointIndex& index) {
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  TableSink table;
  leveldb::TableBuilder builder(options, &table);
  for (const auto& [key, value] : index) builder.Add(key, value);
  if (const leveldb::Status status = builder.Finish(); !status.ok()) {
    fail(Code::internal, "cannot build a checkpoint's index: {}", status.ToString());
  }
  return std::move(table.bytes);
}

void add_index_entry(CheckpointIndex& index, const std::string& key,
                     const schema::CheckpointEntry& entry) {
  require(!key.empty(), "a tensor needs a name");
  const auto [found, is_new] = index.try_emplace(key, entry.SerializeAsString());
  if (is_new) return;
  schema::CheckpointEntry joined;
  parse_message(found->second, joined, "the entry");
  require(joined.slices_size() > 0 && entry.slices_size() > 0, "{:?} is saved twice", key);
  require(joined.dtype() == entry.dtype() &&
              decode_shape(joined.shape()) == decode_shape(entry.shape()),
          "the slices of {:?} disagree about its dtype or shape", key);
  joined.mutable_slices()->MergeFrom(entry.slices());
  found->second = joined.SerializeAsString();
}

void set_shard_count(CheckpointIndex& index, int shards) {
  schema::CheckpointHeader header;
  parse_message(index.at(""), header, "the checkpoint's header");
  header.set_shards(shards);
  index[""] = header.SerializeAsString();
}

}  // namespace troupe
