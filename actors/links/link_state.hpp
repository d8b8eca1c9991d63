#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "actors/links/frames.hpp"
#include "actors/links/link.hpp"
#include "devices/common/buffer_pool.hpp"

namespace troupe {

class LinkThread;

/// The state of one end of a link. A sender, a waiter that polls, or else the link thread reads and
/// writes it, each on its own thread. None of them waits for another.
class LinkState : public std::enable_shared_from_this<LinkState> {
 public:
  static constexpr std::chrono::seconds max_wait_for_peer{20};
  static constexpr std::size_t max_unsent_packets = 65536;

  LinkState(LinkThread& thread, Link::Events events, std::chrono::nanoseconds peer_timeout);

  // For any thread.

  /// Starts to use the stream, once the other end has connected.
  void open(ByteStreamPtr stream);
  void fail_link(Status reason);
  void close();
  /// Moves from the packets.
  void send(std::span<Packet> packets);
  bool poll();
  void stop_polling(bool expects_packets);
  bool is_shared_memory() const { return is_open_ && stream_->is_shared_memory(); }

  // For the link thread.

  /// The link thread will pump the link in a loop for a while, so it needs no wake-ups.
  void begin_spinning();
  /// Reads once and writes once. False if nothing has moved.
  bool pump();
  /// The link thread stops pumping the link, and goes back to epoll.
  void end_spinning();
  bool is_polled() const { return is_polled_; }
  /// Counts one heartbeat interval. False once the link can be forgotten.
  bool heartbeat();
  /// Releases the owner's callbacks and all queued packets.
  void discard();

 private:
  bool has_ended() const { return has_ended_; }
  bool has_backlog() const { return (has_queued_output_ || has_unwritten_) && !has_ended(); }
  bool read();
  bool account_for(const FrameReader::ReadResult& result);
  void deliver(Packet&& packet, std::size_t bytes);
  bool linger();
  void return_credit();
  bool write();
  /// Makes sure that some thread will pump the link when there is something to read or write.
  void arm_wakeup();

  LinkThread* thread_;
  std::chrono::nanoseconds peer_timeout_;
  /// Set once, before `is_open_`.
  ByteStreamPtr stream_;
  std::atomic<bool> is_open_ = false;
  std::atomic<bool> has_ended_ = false;
  std::atomic<bool> is_finished_ = false;

  // For the holder of `is_reading_`.
  std::atomic<bool> is_reading_ = false;
  Link::Events events_;
  std::shared_ptr<BufferPool> pool_;
  std::optional<FrameReader> reader_;

  // For the holder of `is_writing_`.
  std::atomic<bool> is_writing_ = false;
  FrameWriter writer_;
  std::vector<Packet> taken_;
  std::vector<Packet> written_;

  // State that any thread leaves for the next writer.
  std::atomic<bool> has_queued_output_ = false;
  std::atomic<bool> has_unwritten_ = false;
  std::atomic<bool> is_heartbeat_due_ = false;
  std::atomic<std::size_t> credit_received_ = 0;
  std::atomic<std::size_t> credit_granted_ = 0;
  /// Bytes that have been read, and not yet granted again.
  std::atomic<std::size_t> credit_withheld_ = 0;
  /// The bytes of delivered packets whose keepalives are still held.
  std::atomic<std::size_t> held_bytes_ = 0;
  std::atomic<std::size_t> unsent_packets_ = 0;
  std::atomic<int> sends_since_receive_ = 0;

  std::mutex mutex_;
  std::vector<Packet> waiting_;
  /// Why the link has ended. OK if this end was closed.
  Status failure_;
  bool is_watched_ = false;
  std::atomic<bool> is_spinning_ = false;
  std::atomic<bool> is_polled_ = false;
  /// Its waiter has stopped polling, though `is_polled_` may stay set until there is work.
  std::atomic<bool> has_stopped_polling_ = false;

  // Silence is counted in heartbeats, so that a process that was suspended does not blame its peer.
  std::atomic<int> silent_heartbeats_ = 0;
  std::atomic<int> idle_heartbeats_ = 0;
  int linger_heartbeats_ = 0;
};

}  // namespace troupe
