#pragma once

#include <chrono>
#include <deque>
#include <memory>

#include "actors/links/link.hpp"
#include "actors/links/stream.hpp"
#include "messages/parcel_codec.hpp"

namespace troupe {

/// The state of one TCP link. Only the I/O thread uses it.
///
/// After the handshake, a parcel is the length of its header as 64 little-endian bits, the header,
/// and the bytes of its tensors.
class TcpChannel : public std::enable_shared_from_this<TcpChannel> {
 public:
  static constexpr std::chrono::seconds max_wait_for_peer{20};
  static constexpr std::size_t max_unsent_parcels = 4096;
  static constexpr std::size_t max_header_bytes = std::size_t{1} << 31;
  static constexpr std::size_t max_tensor_bytes = std::size_t{1} << 36;

  TcpChannel(asio::io_context& io, Link::Events events);

  /// Starts the wait for the other end, which `open` ends.
  void await_peer();
  void open(StreamPtr stream);
  void lose(Status reason);

  void send(Parcel parcel);
  void close();

 private:
  struct Outgoing {
    std::uint64_t header_bytes;
    std::string header;
    Parcel parcel;
  };

  /// A completion handler that calls `next` on success, and loses the link on failure.
  Stream::Done then(void (TcpChannel::*next)());

  void write_next();
  void end_write();
  void read_length();
  void read_header();
  void read_tensors();
  void deliver();

  Link::Events events_;
  /// Null until it is open.
  StreamPtr stream_;
  asio::steady_timer timer_;

  bool is_closed_ = false;

  std::deque<Outgoing> unsent_;
  std::uint64_t header_bytes_ = 0;
  std::string header_;
  IncomingParcel incoming_;
};

}  // namespace troupe
