#pragma once

#include <chrono>
#include <deque>

#include "actors/links/stream.hpp"

namespace troupe {

/// Carries CAF's frames between a peer and a local socket that CAF reads. CAF's own sockets have no
/// limit on a frame's length, offer its spawn and configuration services to every peer, and take a
/// slow handshake for a dead peer. Only the I/O thread uses it.
class Bridge : public std::enable_shared_from_this<Bridge> {
 public:
  static constexpr std::size_t max_frame_bytes = std::size_t{1} << 20;
  /// Fixed, because the two sides' timeouts may differ.
  static constexpr std::chrono::milliseconds heartbeat_interval{250};

  /// Gets why it has ended, before CAF can notice. OK stands for either side's closing.
  using Ended = std::function<void(const Status&)>;

  Bridge(asio::io_context& io, StreamPtr peer, std::chrono::nanoseconds peer_timeout, Ended ended);

  /// Returns the socket for CAF, which then owns it.
  int start();

 private:
  using Frame = std::vector<unsigned char>;

  /// Reads one whole frame into `frame`.
  void read_frame(Stream& from, Frame& frame, const std::function<void()>& next);
  Stream::Done then(std::function<void()> next);
  void carry_inwards();
  void carry_outwards();
  void send(Frame frame, std::function<void()> next);
  void write_next();
  void beat();
  void end(const Status& reason);

  asio::io_context* io_;
  StreamPtr peer_;
  StreamPtr local_;
  std::chrono::nanoseconds peer_timeout_;
  Ended ended_;
  asio::steady_timer timer_;
  /// Beats are counted, not timed, so that a process that was itself stopped blames nobody.
  int silent_beats_ = 0;
  Frame inward_;
  Frame outward_;
  /// One of CAF's frames and one heartbeat, at most.
  std::deque<std::pair<Frame, std::function<void()>>> unsent_;
};

}  // namespace troupe
