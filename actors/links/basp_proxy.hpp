#pragma once

#include <chrono>
#include <deque>

#include "actors/links/async_socket.hpp"

namespace troupe {

/// Forwards the frames of CAF's wire protocol, BASP, between a peer and a local socket that CAF
/// reads. CAF's own sockets have no limit on a frame's length, offer its spawn and configuration
/// services to every peer, and take a slow handshake for a dead peer. Only the I/O thread uses it.
class BaspProxy : public std::enable_shared_from_this<BaspProxy> {
 public:
  static constexpr std::size_t max_frame_bytes = std::size_t{1} << 20;
  /// Fixed, because the two sides' timeouts may differ.
  static constexpr std::chrono::milliseconds heartbeat_interval{250};

  /// Called with the reason why the connection has ended, before CAF can notice. OK means that
  /// either side closed it.
  using Ended = std::function<void(const Status&)>;

  BaspProxy(asio::io_context& io, AsyncSocketPtr peer, std::chrono::nanoseconds peer_timeout,
            Ended ended);

  /// Returns the socket for CAF, which then owns it.
  int start();

 private:
  using Frame = std::vector<unsigned char>;

  /// Reads one whole frame into `frame`.
  void read_frame(AsyncSocket& from, Frame& frame, const std::function<void()>& next);
  AsyncSocket::Done then(std::function<void()> next);
  void forward_to_caf();
  void forward_to_peer();
  void send(Frame frame, std::function<void()> next);
  void write_next();
  void heartbeat();
  void end(const Status& reason);

  asio::io_context* io_;
  AsyncSocketPtr peer_;
  AsyncSocketPtr local_;
  std::chrono::nanoseconds peer_timeout_;
  Ended ended_;
  asio::steady_timer timer_;
  /// Silence is counted in heartbeats, so that a process that was suspended does not blame its
  /// peer.
  int silent_heartbeats_ = 0;
  Frame inward_;
  Frame outward_;
  /// One of CAF's frames and one heartbeat, at most.
  std::deque<std::pair<Frame, std::function<void()>>> unsent_;
};

}  // namespace troupe
