#pragma once

#include <utility>

#include "actors/links/link.hpp"
#include "messages/codecs/schema_codec.hpp"
#include "messages/core/buffer.hpp"
#include "messages/support/fail.hpp"

// Requests and responses share packets: the header lists them, and each says how many of the
// packet's tensors are its own.
namespace troupe {

/// The key of a packet between two sessions.
enum class PacketKind : std::uint8_t { requests, responses, remote_send };

inline bool is_kind(const Packet& packet, PacketKind kind) {
  return packet.key == static_cast<std::uint64_t>(kind);
}

/// Collects requests or responses, and sends them in as few packets as they fit.
template <class Batch>
class BatchWriter {
 public:
  using Entry = std::remove_pointer_t<decltype(Batch().add_entries())>;

  BatchWriter(PacketKind kind, std::weak_ptr<Link> link) : kind_(kind), link_(std::move(link)) {}

  /// Returns the number of the entry's packet, counted from 1. The link drops `keepalive` once it
  /// has written that packet.
  std::uint64_t add(Entry entry, std::vector<Tensor> tensors,
                    std::shared_ptr<const void> keepalive = {}) {
    std::size_t bytes = 0;
    for (const Tensor& tensor : tensors) bytes += overhead_per_tensor + type_of(tensor).byte_size();
    // A receiver without memory drops a whole packet, so large tensors travel alone.
    if (bytes >= max_shared_bytes) flush();
    entry.set_tensors(tensors.size());
    *batch_.add_entries() = std::move(entry);
    std::ranges::move(tensors, std::back_inserter(tensors_));
    if (keepalive) keepalive_ = std::move(keepalive);
    bytes_ += bytes;
    const std::uint64_t packet = packets_sent_ + 1;
    if (batch_.entries_size() >= max_entries || bytes_ >= max_shared_bytes) flush();
    return packet;
  }

  void flush() {
    if (batch_.entries().empty()) return;
    Packet packet{static_cast<std::uint64_t>(kind_), batch_.SerializeAsString(),
                  std::exchange(tensors_, {}),
                  std::const_pointer_cast<void>(std::exchange(keepalive_, {}))};
    // Clearing keeps the entries' memory for the next ones, which is only good while that is small.
    if (packet.header.size() < max_shared_bytes) {
      batch_.Clear();
    } else {
      Batch().Swap(&batch_);
    }
    bytes_ = 0;
    ++packets_sent_;
    if (const LinkPtr link = link_.lock()) link->send(std::move(packet));
  }

 private:
  static constexpr int max_entries = 128;
  static constexpr std::size_t max_shared_bytes = 64 << 10;
  static constexpr std::size_t overhead_per_tensor = 16;

  PacketKind kind_;
  std::weak_ptr<Link> link_;
  Batch batch_;
  std::vector<Tensor> tensors_;
  std::shared_ptr<const void> keepalive_;
  std::size_t bytes_ = 0;
  std::uint64_t packets_sent_ = 0;
};

/// Takes a packet of requests or responses apart.
template <class Batch>
class BatchReader {
 public:
  /// Throws DataLoss, naming `what`.
  BatchReader(Packet packet, std::string_view what) : packet_(std::move(packet)) {
    parse_message(packet_.header, batch_, what);
  }

  const auto& entries() const { return batch_.entries(); }

  /// Returns the next entry's tensors. Throws if the link had to drop them.
  std::vector<Tensor> take_tensors(std::size_t count) {
    if (count == 0) return {};
    if (!packet_.drop_status.ok()) throw Error(packet_.drop_status);
    require(count <= packet_.tensors.size() - taken_, "{} tensors are announced, but fewer came",
            count);
    const auto first = std::make_move_iterator(packet_.tensors.begin()) +
                       static_cast<std::ptrdiff_t>(std::exchange(taken_, taken_ + count));
    return {first, first + static_cast<std::ptrdiff_t>(count)};
  }

 private:
  Packet packet_;
  Batch batch_;
  std::size_t taken_ = 0;
};

}  // namespace troupe
