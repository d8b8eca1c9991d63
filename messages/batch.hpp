#pragma once

#include <iterator>
#include <utility>

#include "messages/fail.hpp"
#include "messages/packet.hpp"
#include "messages/schema_codec.hpp"
#include "messages/session_terms.hpp"

// Orders and answers share packets: the note lists them, and each says how many tensors are its
// own.
namespace troupe {

/// A packet that is being filled.
template <class Note>
class Batch {
 public:
  explicit Batch(Cargo cargo) : cargo_(cargo) {}

  bool empty() const { return entries_ == 0; }
  bool is_full() const { return entries_ >= max_entries || bytes_ >= max_shared_bytes; }
  /// A receiver refuses a packet as a whole, so large tensors travel alone.
  bool should_leave_before(const std::vector<Tensor>& tensors) const {
    return bytes_of(tensors) >= max_shared_bytes;
  }

  /// Follows each entry of the note. Returns the count of its tensors.
  std::uint32_t load(std::vector<Tensor> tensors) {
    ++entries_;
    bytes_ += bytes_of(tensors);
    std::ranges::move(tensors, std::back_inserter(tensors_));
    return tensors.size();
  }

  /// Leaves the batch empty.
  Packet seal() {
    Packet packet{static_cast<std::uint64_t>(cargo_), note.SerializeAsString(),
                  std::exchange(tensors_, {})};
    // Clearing keeps the entries' memory for the next ones, which is only good while that is small.
    if (packet.header.size() < max_shared_bytes) {
      note.Clear();
    } else {
      Note().Swap(&note);
    }
    entries_ = bytes_ = 0;
    return packet;
  }

  Note note;

 private:
  static constexpr std::size_t max_entries = 128;
  static constexpr std::size_t max_shared_bytes = 64 << 10;
  static constexpr std::size_t overhead_per_tensor = 16;

  static std::size_t bytes_of(const std::vector<Tensor>& tensors) {
    std::size_t bytes = 0;
    for (const Tensor& tensor : tensors) {
      bytes += overhead_per_tensor + type_of(tensor).byte_size();
    }
    return bytes;
  }

  Cargo cargo_;
  std::vector<Tensor> tensors_;
  std::size_t entries_ = 0;
  std::size_t bytes_ = 0;
};

/// A packet that has come.
template <class Note>
class Unloader {
 public:
  /// Throws DataLoss, naming `what`.
  Unloader(Packet packet, std::string_view what) : packet_(std::move(packet)) {
    parse_message(packet_.header, note, what);
  }

  /// The next entry's tensors. Throws if the link had to drop them.
  std::vector<Tensor> take(std::size_t count) {
    if (count == 0) return {};
    if (!packet_.drop_status.ok()) throw Error(packet_.drop_status);
    require(count <= packet_.tensors.size() - taken_, "{} tensors are announced, but fewer came",
            count);
    const auto first = std::make_move_iterator(packet_.tensors.begin()) +
                       static_cast<std::ptrdiff_t>(std::exchange(taken_, taken_ + count));
    return {first, first + static_cast<std::ptrdiff_t>(count)};
  }

  Note note;

 private:
  Packet packet_;
  std::size_t taken_ = 0;
};

}  // namespace troupe
