#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "actors/links/frames.hpp"
#include "actors/links/link.hpp"
#include "devices/common/buffer_pool.hpp"

namespace troupe {

class LinkThread;

/// The state of one end of a link. Whichever thread has a reason to reads or writes it: a sender,
/// a waiter that polls, or else the link thread. None of them waits for another.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  static constexpr std::chrono::seconds max_wait_for_peer{20};
  static constexpr std::size_t max_unsent_parcels = 65536;

  Channel(LinkThread& thread, Link::Events events, std::chrono::nanoseconds peer_timeout);

  // For any thread.

  /// The other end is there.
  void open(PipePtr pipe);
  void lose(Status reason);
  void close();
  /// Moves from the parcels.
  void send(std::span<Parcel> parcels);
  bool poll();
  void rest(bool expects_parcels);
  bool is_shared_memory() const { return is_open_ && pipe_->is_shared_memory(); }

  // For the link thread.

  /// The thread will pump it for a while, and so need not be told of anything.
  void heat();
  /// Reads once and writes once. False if nothing has moved.
  bool pump();
  /// The thread stops pumping it.
  void cool();
  bool is_polled() const { return is_polled_; }
  /// Counts one heartbeat interval. False once the channel can be forgotten.
  bool beat();
  /// Lets go of all that its owner has given it.
  void discard();

 private:
  bool has_ended() const { return has_ended_; }
  bool has_backlog() const { return (has_news_ || has_unwritten_) && !has_ended(); }
  bool read();
  bool account_for(const FrameReader::Harvest& harvest);
  void deliver(Parcel&& parcel, std::size_t bytes);
  bool wind_down();
  void return_credit();
  bool write();
  /// Makes sure that someone will go on, when there is something to go on with.
  void watch();

  LinkThread* thread_;
  std::chrono::nanoseconds peer_timeout_;
  /// Set once, before `is_open_`.
  PipePtr pipe_;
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
  std::vector<Parcel> taken_;
  std::vector<Parcel> written_;

  // What the next writer has to know.
  std::atomic<bool> has_news_ = false;
  std::atomic<bool> has_unwritten_ = false;
  std::atomic<bool> is_beat_due_ = false;
  std::atomic<std::size_t> credit_received_ = 0;
  std::atomic<std::size_t> credit_granted_ = 0;
  /// Bytes that have been read, and not yet granted again.
  std::atomic<std::size_t> credit_withheld_ = 0;
  /// Of parcels whose receipts are still held.
  std::atomic<std::size_t> held_bytes_ = 0;
  std::atomic<std::size_t> unsent_parcels_ = 0;
  std::atomic<int> unanswered_sends_ = 0;

  std::mutex mutex_;
  std::vector<Parcel> waiting_;
  /// Why it has ended. OK if this end was closed.
  Status loss_;
  bool is_watched_ = false;
  std::atomic<bool> is_hot_ = false;
  std::atomic<bool> is_polled_ = false;
  /// Its waiter has stopped polling, though `is_polled_` may stay set until there is work.
  std::atomic<bool> is_resting_ = false;

  // Beats are counted, not timed, so that a process that was itself stopped blames nobody.
  std::atomic<int> silent_beats_ = 0;
  std::atomic<int> idle_beats_ = 0;
  int last_beats_ = 0;
};

}  // namespace troupe
