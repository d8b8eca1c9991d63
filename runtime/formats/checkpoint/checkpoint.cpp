#include "runtime/formats/checkpoint/checkpoint.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "devices/ops/support/cancellation.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/codecs/varint.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/unique_fd.hpp"
#include "runtime/formats/checkpoint/checksum.hpp"
#include "runtime/formats/checkpoint/variables_folder.hpp"
#include "runtime/formats/io/input_file.hpp"

namespace troupe {
namespace {

constexpr int max_shards = 99'999;
/// Further shards are opened for each read. Troupe's own saves have one shard.
constexpr int max_open_shards = 32;
constexpr int max_tries_to_open = 100;

ino_t inode_of(const UniqueFd& file) {
  struct stat info{};
  if (fstat(file.get(), &info) != 0) fail_with_errno("read it");
  return info.st_ino;
}

void verify(const Checksum& checksum, const schema::CheckpointEntry& entry) {
  if (checksum.masked() != entry.masked_crc32c()) {
    fail(Code::data_loss, "it is damaged: the checksum does not match");
  }
}

void require_within(const UniqueFd& shard, const schema::CheckpointEntry& entry) {
  if (entry.offset() < 0 || entry.size() < 0 ||
      entry.size() > size_of_file(shard) - entry.offset()) {
    fail(Code::data_loss, "it is cut short");
  }
}

Tensor read_raw(const UniqueFd& shard, const schema::CheckpointEntry& entry) {
  require_within(shard, entry);
  return Tensor::build(DType::uint8, {entry.size()},
                       [&](void* memory) { read_at(shard, entry.offset(), memory, entry.size()); });
}

/// Maps the pages in one call, which is quicker than a fault for each. If it fails, they fault.
void populate(void* memory, std::size_t bytes) {
  constexpr std::size_t page = 4096;
  if (std::align(page, 4 * page, memory, bytes) != nullptr)
    madvise(memory, bytes, MADV_POPULATE_WRITE);
}

Tensor read_numbers(const UniqueFd& shard, const schema::CheckpointEntry& entry,
                    const TensorType& type) {
  if (std::cmp_not_equal(entry.size(), type.byte_size())) {
    fail(Code::data_loss, "{} cannot take {} bytes", to_string(type), entry.size());
  }
  require_within(shard, entry);
  return Tensor::build(type.dtype, type.shape, [&](void* memory) {
    // A chunk is still in the cache when its checksum is taken.
    constexpr std::int64_t chunk_bytes = 256 << 10;
    Checksum checksum;
    for (std::int64_t done = 0; done < entry.size(); done += chunk_bytes) {
      check_cancelled();
      char* chunk = static_cast<char*>(memory) + done;
      const std::int64_t count = std::min(chunk_bytes, entry.size() - done);
      populate(chunk, count);
      read_at(shard, entry.offset() + done, chunk, count);
      checksum.add(chunk, count);
    }
    verify(checksum, entry);
    normalise_bools(type.dtype, memory, entry.size());
  });
}

// A string tensor is stored as its lengths in varints, a checksum of those, and its bytes. The
// entry's checksum covers all three, with each length as four bytes.
Tensor read_strings(const UniqueFd& shard, const schema::CheckpointEntry& entry,
                    const Shape& shape) {
  const Tensor raw = read_raw(shard, entry);
  std::string_view rest(static_cast<const char*>(raw.data()), raw.byte_size());
  const auto take = [&](std::size_t count) {
    if (count > rest.size()) fail(Code::data_loss, "it is damaged: its strings do not fit");
    return std::exchange(rest, rest.substr(count)).substr(0, count);
  };
  Checksum checksum;
  std::vector<std::uint32_t> lengths;
  while (std::ssize(lengths) < shape.elements()) {
    const std::optional<std::uint32_t> length = take_varint(rest);
    if (!length) fail(Code::data_loss, "it is damaged: its strings have no lengths");
    lengths.push_back(*length);
  }
  checksum.add(lengths.data(), lengths.size() * sizeof(std::uint32_t));
  checksum.add(rest.data(), rest.size());
  verify(checksum, entry);
  take(sizeof(std::uint32_t));
  return Tensor::build(DType::string, shape, [&](void* memory) {
    auto* next = static_cast<std::string*>(memory);
    for (const std::uint32_t length : lengths) *next++ = take(length);
  });
}

Slice slice_of(const schema::CheckpointEntry::Slice& stored) {
  Slice slice;
  for (const auto& extent : stored.extents()) {
    slice.extents.push_back({extent.start(), extent.has_length() ? extent.length() : Slice::all});
  }
  return slice;
}

TensorType declared_type(const schema::CheckpointEntry& entry) {
  const auto dtype = static_cast<DType>(entry.dtype());
  if (size_of(dtype) == 0 || dtype == DType::variant || dtype == DType::resource) {
    fail(Code::unimplemented, "variables of {} are not supported", dtype);
  }
  return {dtype, decode_shape(entry.shape())};
}

}  // namespace

std::string shard_path_of(const std::filesystem::path& prefix, int shard, int shards) {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix.string(), shard, shards);
}

std::string index_path_of(const std::filesystem::path& prefix) {
  return prefix.string() + ".index";
}

Checkpoint::Checkpoint(std::filesystem::path prefix) : prefix_(std::move(prefix)) {
  with_context(index_path(), [&] {
    for (int tries = 1; !open_files(); ++tries) {
      if (tries == max_tries_to_open) fail(Code::unavailable, "it is replaced all the time");
    }
  });
}

bool Checkpoint::open_files() {
  const UniqueFd index = open_saved_file(index_path());
  entries_ = parse_checkpoint_index(read_whole(index));
  schema::CheckpointHeader header;
  parse_message(entries_[""], header, "its header");
  if (header.shards() <= 0 || header.shards() > max_shards) {
    fail(Code::data_loss, "it has no header");
  }
  if (header.endianness() != 0) fail(Code::unimplemented, "it is big-endian");
  shards_ = header.shards();
  open_shards_.clear();
  for (int i = 0; i < std::min(shards_, max_open_shards); ++i) {
    catch_status([&] { open_shards_.emplace(i, shard(i)); });
  }
  return inode_of(index) == inode_of(open_saved_file(index_path()));
}

std::shared_ptr<const UniqueFd> Checkpoint::shard(int index) const {
  if (open_shards_.contains(index)) return open_shards_.at(index);
  return std::make_shared<const UniqueFd>(open_saved_file(shard_path(index)));
}

schema::CheckpointEntry Checkpoint::entry(const std::string& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) fail(Code::not_found, "there is no such entry");
  schema::CheckpointEntry entry;
  parse_message(found->second, entry, "the entry");
  return entry;
}

Checkpoint::Location Checkpoint::locate(const std::string& name, const std::string& slice) const {
  return with_context(fmt::format("'{}' in {}", name, index_path()), [&] {
    const schema::CheckpointEntry whole = entry(name);
    const TensorType type = declared_type(whole);
    Location location{name, type.dtype, {Slice::parse(slice, type.shape), type.shape}};
    const auto add_if_needed = [&](const std::string& key, const Slice& stored) {
      const Block block(stored, type.shape);
      if (location.wanted.overlap(block)) location.pieces.push_back({key, entry(key), block});
    };
    if (whole.slices().empty()) add_if_needed(name, Slice::parse("", type.shape));
    for (const auto& stored : whole.slices()) {
      add_if_needed(slice_of(stored).key(name), slice_of(stored));
    }
    return location;
  });
}

Checkpoint::Restored Checkpoint::read(const Location& location) const {
  const std::string& name = location.name;
  const DType dtype = location.dtype;
  const Block& wanted = location.wanted;
  const std::vector<Piece>& pieces = location.pieces;
  std::vector<Fragment> fragments;
  std::int64_t uncovered = wanted.size.elements();
  for (const Piece& piece : pieces) {
    // A slice that is listed again and again must not be read each time.
    if (uncovered < 0) break;
    uncovered -= wanted.overlap(piece.block).value().size.elements();
    const std::string path = shard_path(piece.entry.shard());
    fragments.push_back({piece.block, with_context(fmt::format("'{}' in {}", name, path), [&] {
                           const auto file = shard(piece.entry.shard());
                           return dtype == DType::string
                                      ? read_strings(*file, piece.entry, piece.block.size)
                                      : read_numbers(*file, piece.entry, {dtype, piece.block.size});
                         })});
  }
  Restored restored{with_context(fmt::format("'{}' in {}", name, index_path()),
                                 [&] { return assemble(dtype, wanted, fragments); })};
  if (pieces.size() == 1 && pieces[0].block == wanted && dtype != DType::string) {
    restored.key = pieces[0].key;
  }
  return restored;
}

Tensor Checkpoint::read_bytes(const std::string& key) const {
  const auto stored =
      with_context(fmt::format("'{}' in {}", key, index_path()), [&] { return entry(key); });
  const std::string path = shard_path(stored.shard());
  return with_context(fmt::format("'{}' in {}", key, path),
                      [&] { return read_raw(*shard(stored.shard()), stored); });
}

std::size_t Checkpoint::shard_bytes() const {
  std::size_t bytes = 0;
  for (int i = 0; i < shards_; ++i) catch_status([&] { bytes += shard_size(i); });
  return bytes;
}

std::int64_t Checkpoint::shard_size(int index) const {
  return with_context(shard_path(index), [&] { return size_of_file(*shard(index)); });
}

}  // namespace troupe
