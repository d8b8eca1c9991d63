#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "messages/buffer.hpp"
#include "messages/memory_budget.hpp"
#include "messages/parcel.hpp"

// How a parcel is written on a link: a ParcelPrefix, the note, a table, and the bytes of the
// numeric tensors. The table has each tensor's dtype, rank and dimensions, and then any strings,
// each after its length. All those numbers take 64 bits.
namespace troupe {

struct ParcelPrefix {
  static constexpr std::uint64_t max_header_bytes = std::uint64_t{1} << 31;
  static constexpr std::uint64_t max_tensor_bytes = std::uint64_t{1} << 36;
  static constexpr std::size_t max_tensors = 65536;

  std::uint64_t key = 0;
  std::uint64_t note_bytes = 0;
  std::uint64_t table_bytes = 0;
  std::uint64_t tensor_bytes = 0;
};

/// Everything of `parcel` except the bytes of its numeric tensors, which follow it on the wire.
std::string encode_header(const Parcel& parcel);

/// Puts parcels together from bytes that come in pieces of any size. It writes to no more memory
/// than it has been given bytes for.
class ParcelReader {
 public:
  using Allocate = std::function<std::shared_ptr<Buffer>(std::size_t)>;

  /// Tensors count against `budget`, which may be null. Those that do not fit are skipped, and
  /// their parcel has a refusal instead.
  explicit ParcelReader(MemoryBudget::Ptr budget, Allocate allocate = Buffer::allocate);
  ParcelReader(const ParcelReader&) = delete;
  ParcelReader& operator=(const ParcelReader&) = delete;

  /// Where the next bytes go. It is never empty.
  std::span<std::byte> room() const { return room_; }
  /// The first `bytes` of the room have been written. Returns the parcel that they complete, if
  /// any. Throws if they make no sense, and is of no use after that.
  std::optional<Parcel> advance(std::size_t bytes);

 private:
  enum class Stage { prefix, note, table, tensors };

  /// Finds the next room. False if the parcel is complete.
  bool find_room();
  bool grow(std::string& text, std::size_t size);
  void check_prefix();
  void read_table();
  void refuse(Status reason, std::uint64_t unread_bytes);

  MemoryBudget::Ptr budget_;
  Allocate allocate_;
  Stage stage_ = Stage::prefix;
  ParcelPrefix prefix_;
  std::span<std::byte> room_;
  Parcel parcel_;
  std::string table_;
  /// The last is the next.
  std::vector<std::span<std::byte>> unwritten_;
  std::uint64_t unskipped_bytes_ = 0;
};

}  // namespace troupe
