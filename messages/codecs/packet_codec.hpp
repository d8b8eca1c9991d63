#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "messages/core/buffer.hpp"
#include "messages/core/memory_budget.hpp"
#include "messages/core/packet.hpp"

// How a packet is written on a link: a PacketPrefix, the header, a table, and the bytes of the
// numeric tensors. The table has each tensor's dtype, rank and dimensions, and then any strings,
// each after its length. All those numbers take 64 bits.
namespace troupe {

struct PacketPrefix {
  static constexpr std::uint64_t max_header_bytes = std::uint64_t{1} << 31;
  static constexpr std::uint64_t max_tensor_bytes = std::uint64_t{1} << 36;
  static constexpr std::size_t max_tensors = 65536;

  std::uint64_t key = 0;
  std::uint64_t header_bytes = 0;
  std::uint64_t table_bytes = 0;
  std::uint64_t tensor_bytes = 0;
};

/// Everything of `packet` except the bytes of its numeric tensors, which follow it on the wire.
std::string encode_preamble(const Packet& packet);

/// Assembles packets from bytes that arrive in reads of any size. It touches memory only as bytes
/// arrive, so a false length costs nothing.
class PacketReader {
 public:
  using Allocate = std::function<std::shared_ptr<Buffer>(std::size_t)>;

  /// Tensors count against `budget`, which may be null. If they do not fit, they are skipped, and
  /// their packet has a `drop_status` instead.
  explicit PacketReader(MemoryBudget::Ptr budget, Allocate allocate = Buffer::allocate);
  PacketReader(const PacketReader&) = delete;
  PacketReader& operator=(const PacketReader&) = delete;

  /// The buffer for the next bytes. It is never empty.
  std::span<std::byte> next_buffer() const { return next_buffer_; }
  /// Call it after writing the first `bytes` of `next_buffer()`. Returns the packet that they
  /// complete, if any. Throws if they are malformed, and the reader is unusable after that.
  std::optional<Packet> advance(std::size_t bytes);

 private:
  enum class Stage { prefix, header, table, tensors };

  /// Sets `next_buffer_`. Returns false if the packet is complete.
  bool find_next_buffer();
  bool grow(std::string& text, std::size_t size);
  void check_prefix();
  void read_table();
  void drop_tensors(Status reason, std::uint64_t unread_bytes);

  MemoryBudget::Ptr budget_;
  Allocate allocate_;
  Stage stage_ = Stage::prefix;
  PacketPrefix prefix_;
  std::span<std::byte> next_buffer_;
  Packet packet_;
  std::string table_;
  /// The tensors' buffers that are still to be filled, in reverse order.
  std::vector<std::span<std::byte>> unwritten_;
  std::uint64_t unskipped_bytes_ = 0;
};

/// Serialises a whole packet, for when it does not travel on a link.
std::string packet_to_bytes(const Packet& packet);
/// Throws unless `bytes` are exactly one packet. It allocates a small multiple of their size at
/// most.
Packet packet_from_bytes(std::string_view bytes);

}  // namespace troupe
