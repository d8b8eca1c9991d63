#include "runtime/formats/checkpoint/checkpoint_index.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <memory>

#include "messages/support/fail.hpp"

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

std::map<std::string, std::string> parse_checkpoint_index(std::string bytes) {
  TableSource file;
  file.bytes = std::move(bytes);
  check_footer(file.bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  check(leveldb::Table::Open(options, &file, file.bytes.size(), &opened));
  const std::unique_ptr<leveldb::Table> table(opened);

  std::map<std::string, std::string> entries;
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

}  // namespace troupe
