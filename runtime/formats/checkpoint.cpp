#include "runtime/formats/checkpoint.hpp"

#include <isa-l/crc.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <bit>
#include <fstream>

#include "messages/fail.hpp"
#include "messages/schema_codec.hpp"
#include "runtime/formats/input_file.hpp"
#include "troupe_saved_model.pb.h"

namespace troupe {
namespace {

void check(const leveldb::Status& status) {
  if (!status.ok()) fail(Code::data_loss, "it is damaged or cut short ({})", status.ToString());
}

std::map<std::string, std::string> read_table(const std::string& path) {
  if (!std::ifstream(path)) fail_with_errno("open it");
  std::uint64_t size = 0;
  check(leveldb::Env::Default()->GetFileSize(path, &size));
  leveldb::RandomAccessFile* opened_file = nullptr;
  check(leveldb::Env::Default()->NewRandomAccessFile(path, &opened_file));
  const std::unique_ptr<leveldb::RandomAccessFile> file(opened_file);

  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened_table = nullptr;
  try {
    check(leveldb::Table::Open(options, file.get(), size, &opened_table));
  } catch (const std::bad_alloc&) {
    // The footer has no checksum, and LevelDB allocates the sizes that it states.
    check(leveldb::Status::Corruption("bad footer"));
  }
  const std::unique_ptr<leveldb::Table> table(opened_table);

  std::map<std::string, std::string> entries;
  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> entry(table->NewIterator(reading));
  for (entry->SeekToFirst(); entry->Valid(); entry->Next()) {
    entries[entry->key().ToString()] = entry->value().ToString();
  }
  check(entry->status());
  return entries;
}

/// Positioned at the entry's bytes, which it has.
std::ifstream open_shard(const std::string& path, const schema::CheckpointEntry& entry) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) fail_with_errno("open it");
  if (entry.offset() < 0 || entry.size() < 0 ||
      entry.size() > file.tellg() - std::streampos(entry.offset())) {
    fail(Code::data_loss, "it is cut short");
  }
  file.seekg(entry.offset());
  return file;
}

Tensor read_shard(const std::string& path, const schema::CheckpointEntry& entry,
                  const TensorType& type) {
  std::ifstream file = open_shard(path, entry);
  return Tensor::build(type.dtype, type.shape, [&](void* memory) {
    if (!file.read(static_cast<char*>(memory), entry.size())) fail_with_errno("read it");
  });
}

}  // namespace

std::uint32_t masked_checksum(const Tensor& tensor) {
  constexpr std::size_t max_piece = std::size_t{1} << 30;
  // ISA-L only reads them.
  auto* bytes = static_cast<unsigned char*>(const_cast<void*>(tensor.data()));
  const std::size_t count = tensor.byte_size();
  std::uint32_t state = ~0U;
  for (std::size_t done = 0; done < count; done += max_piece) {
    state = crc32_iscsi(bytes + done, static_cast<int>(std::min(count - done, max_piece)), state);
  }
  return std::rotr(~state, 15) + 0xa282ead8U;
}

Checkpoint::Checkpoint(std::filesystem::path prefix) : prefix_(std::move(prefix)) {
  at(index_path(), [&] {
    entries_ = read_table(index_path());
    schema::CheckpointHeader header;
    parse_message(entries_[""], header, "its header");
    if (header.shards() <= 0) fail(Code::data_loss, "it has no header");
    if (header.endianness() != 0) fail(Code::unimplemented, "it is big-endian");
    shards_ = header.shards();
  });
}

Tensor Checkpoint::read(const std::string& key) const {
  schema::CheckpointEntry entry;
  const TensorType type = at(fmt::format("'{}' in {}", key, index_path()), [&] {
    const auto found = entries_.find(key);
    if (found == entries_.end()) fail(Code::not_found, "there is no such entry");
    parse_message(found->second, entry, "the entry");
    const TensorType declared{static_cast<DType>(entry.dtype()), decode_shape(entry.shape())};
    if (entry.slices_size() > 0) fail(Code::unimplemented, "sliced variables are not supported");
    if (declared.dtype == DType::string || size_of(declared.dtype) == 0) {
      fail(Code::unimplemented, "variables of {} are not supported", declared.dtype);
    }
    if (std::cmp_not_equal(entry.size(), declared.byte_size())) {
      fail(Code::data_loss, "{} cannot take {} bytes", to_string(declared), entry.size());
    }
    return declared;
  });
  const std::string path = shard_path(entry.shard());
  return at(fmt::format("'{}' in {}", key, path), [&] {
    Tensor tensor = read_shard(path, entry, type);
    if (masked_checksum(tensor) != entry.masked_crc32c()) {
      fail(Code::data_loss, "it is damaged: the checksum does not match");
    }
    return tensor;
  });
}

Tensor Checkpoint::read_bytes(const std::string& key) const {
  schema::CheckpointEntry entry;
  parse_message(entries_.at(key), entry, fmt::format("'{}' in {}", key, index_path()));
  const std::string path = shard_path(entry.shard());
  return at(fmt::format("'{}' in {}", key, path),
            [&] { return read_shard(path, entry, {DType::uint8, {entry.size()}}); });
}

std::string Checkpoint::shard_path(int shard) const {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix_.string(), shard, shards_);
}

}  // namespace troupe
