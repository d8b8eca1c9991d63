#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "actors/links/pipe.hpp"
#include "messages/parcel_codec.hpp"

// A link's parcels form one stream of bytes, which travels in frames. Credits and heartbeats thus
// never wait for the end of a large parcel.
namespace troupe {

struct FrameHeader {
  static constexpr std::size_t max_bytes = std::size_t{1} << 20;
  /// The credit that each side starts with.
  static constexpr std::size_t window = std::size_t{16} << 20;

  /// Of the stream. A frame without any is a heartbeat.
  std::uint32_t bytes = 0;
  /// How many more the frame's receiver may send.
  std::uint32_t credit = 0;
};

class FrameWriter {
 public:
  void push(Parcel&& parcel);
  /// From the peer.
  void add_credit(std::size_t bytes) { credit_ += bytes; }
  /// For the peer. It goes with the next frame, or makes one if it is much.
  void grant(std::size_t bytes) { granted_ += bytes; }
  /// Asks for a frame, even an empty one.
  void beat() { is_beat_due_ = true; }

  /// Whether only a lack of room keeps it from writing.
  bool has_work() const;
  /// Writes once, and adds the parcels that this completes to `written`. False if nothing has
  /// moved.
  bool write(Pipe& pipe, std::vector<Parcel>& written);
  /// The bytes of parcels that it has written so far.
  std::uint64_t total() const { return total_; }

 private:
  struct Outgoing {
    std::string header;
    Parcel parcel;
  };

  struct Piece {
    std::span<const std::byte> bytes;
    bool ends_parcel = false;
  };

  void begin_frame();
  void consume(std::size_t bytes, std::vector<Parcel>& written);

  std::deque<Outgoing> parcels_;
  /// What is left of them.
  std::deque<Piece> pieces_;
  std::size_t unframed_bytes_ = 0;
  std::uint64_t total_ = 0;
  std::size_t credit_ = FrameHeader::window;
  std::size_t granted_ = 0;
  bool is_beat_due_ = false;
  FrameHeader header_;
  /// Of the frame that is under way.
  std::size_t header_left_ = 0;
  std::size_t bytes_left_ = 0;
};

class FrameReader {
 public:
  /// What one read has brought.
  struct Harvest {
    /// Whether there was anything, be it a heartbeat.
    bool is_heard = false;
    std::size_t bytes = 0;
    std::size_t credit = 0;
  };
  /// Takes a parcel, and the number of bytes that it took on the wire.
  using Deliver = std::function<void(Parcel&&, std::size_t)>;

  FrameReader(MemoryBudget::Ptr budget, ParcelReader::Allocate allocate, Deliver deliver)
      : parcels_(std::move(budget), std::move(allocate)), deliver_(std::move(deliver)) {}

  /// Reads once. Throws at the pipe's end, or if the bytes make no sense.
  Harvest read(Pipe& pipe);

 private:
  /// Less than this goes through a buffer, so that one read brings many small parcels.
  static constexpr std::size_t min_direct_bytes = std::size_t{16} << 10;

  std::size_t take_header(std::span<const std::byte> bytes, Harvest& harvest);
  void advance(std::size_t bytes, Harvest& harvest);

  ParcelReader parcels_;
  Deliver deliver_;
  FrameHeader header_;
  std::size_t header_read_ = 0;
  std::size_t bytes_left_ = 0;
  std::size_t parcel_bytes_ = 0;
  std::array<std::byte, min_direct_bytes> buffer_{};
};

}  // namespace troupe
