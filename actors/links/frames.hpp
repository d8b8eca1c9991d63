#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "actors/links/byte_stream.hpp"
#include "messages/codecs/packet_codec.hpp"

// A link's packets form one stream of bytes, which travels in frames. Credits and heartbeats thus
// never wait for the end of a large packet.
namespace troupe {

struct FrameHeader {
  static constexpr std::size_t max_bytes = std::size_t{1} << 20;
  /// The credit that each side starts with.
  static constexpr std::size_t window = std::size_t{16} << 20;

  /// The length of the payload. A frame without one is a heartbeat.
  std::uint32_t bytes = 0;
  /// How many more bytes the frame's receiver may send.
  std::uint32_t credit = 0;
};

class FrameWriter {
 public:
  void push(Packet&& packet);
  /// Adds credit that the peer has granted.
  void add_credit(std::size_t bytes) { credit_ += bytes; }
  /// Grants credit to the peer. It goes with the next frame, or in its own if it is large.
  void grant(std::size_t bytes) { granted_ += bytes; }
  /// Asks for a frame, even an empty one.
  void heartbeat() { is_heartbeat_due_ = true; }

  /// Whether it has something to write that credit allows.
  bool has_work() const;
  /// Writes once, and adds the packets that this completes to `written`. False if nothing has
  /// moved.
  bool write(ByteStream& stream, std::vector<Packet>& written);
  /// The bytes of packets that it has written so far.
  std::uint64_t total() const { return total_; }

 private:
  struct Outgoing {
    std::string header;
    Packet packet;
  };

  struct Segment {
    std::span<const std::byte> bytes;
    bool ends_packet = false;
  };

  void begin_frame();
  void consume(std::size_t bytes, std::vector<Packet>& written);

  std::deque<Outgoing> packets_;
  /// The bytes of those packets that are still unwritten.
  std::deque<Segment> segments_;
  std::size_t unframed_bytes_ = 0;
  std::uint64_t total_ = 0;
  std::size_t credit_ = FrameHeader::window;
  std::size_t granted_ = 0;
  bool is_heartbeat_due_ = false;
  FrameHeader header_;
  /// What is still unwritten of the current frame.
  std::size_t header_left_ = 0;
  std::size_t bytes_left_ = 0;
};

class FrameReader {
 public:
  /// What one read has brought.
  struct ReadResult {
    /// Whether anything has arrived, even just a heartbeat.
    bool has_input = false;
    std::size_t bytes = 0;
    std::size_t credit = 0;
  };
  /// Takes a packet, and the number of bytes that it took on the wire.
  using Deliver = std::function<void(Packet&&, std::size_t)>;

  FrameReader(MemoryBudget::Ptr budget, PacketReader::Allocate allocate, Deliver deliver)
      : packets_(std::move(budget), std::move(allocate)), deliver_(std::move(deliver)) {}

  /// Reads once. Throws at the end of the stream, or if the bytes are malformed.
  ReadResult read(ByteStream& stream);

 private:
  /// Less than this goes through a buffer, so that one read brings many small packets.
  static constexpr std::size_t min_direct_bytes = std::size_t{16} << 10;

  std::size_t take_header(std::span<const std::byte> bytes, ReadResult& result);
  void advance(std::size_t bytes, ReadResult& result);

  PacketReader packets_;
  Deliver deliver_;
  FrameHeader header_;
  std::size_t header_read_ = 0;
  std::size_t bytes_left_ = 0;
  std::size_t packet_bytes_ = 0;
  std::array<std::byte, min_direct_bytes> buffer_{};
};

}  // namespace troupe
