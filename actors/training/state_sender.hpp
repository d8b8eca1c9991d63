#pragma once

#include <deque>

#include "actors/training/job_codec.hpp"

namespace troupe {

/// The donor's end of a transfer: a snapshot, and then the steps that the donor takes meanwhile.
///
/// It also paces those steps, so that the receiver catches up however slow it is. While the
/// snapshot travels, they may add half as many bytes as have arrived. Afterwards the donor takes
/// one step for each two that have been replayed.
class StateSender {
 public:
  /// With `splits`, large variables travel in pieces, so that progress shows on a slow link.
  StateSender(LinkPtr link, bool splits, TimePoint now)
      : link_(std::move(link)), splits_(splits), progress_at_(now) {}

  void add_snapshot(const Snapshot& snapshot, TimePoint now);
  void add_step(job::Replay step, TimePoint now);
  /// Sends it at once, ahead of the state that it belongs to.
  void send_result(const job::StepDone& result) { job::send_on(*link_, result); }
  /// Nothing may be added afterwards.
  void finish(TimePoint now);
  /// Takes a packet from the receiver, and throws if it is no acknowledgement.
  void receive(Packet packet, TimePoint now);

  bool is_finished() const { return is_finished_; }
  bool allows_step() const;
  /// Returns true once: when the receiver is first at most one step behind.
  bool has_just_caught_up();
  /// Since when the receiver has owed an acknowledgement, if it does.
  std::optional<TimePoint> waiting_since() const;

 private:
  struct Entry {
    job::Message message;
    std::size_t bytes = 0;
    bool is_step = false;
  };

  void add(job::Message message, std::size_t bytes, TimePoint now);
  void flush();

  LinkPtr link_;
  bool splits_;
  TimePoint progress_at_;
  /// What has not been acknowledged. The first `sent_` have been sent.
  std::deque<Entry> entries_;
  std::size_t sent_ = 0;
  std::size_t bytes_in_flight_ = 0;

  std::size_t snapshot_bytes_ = 0;
  std::size_t snapshot_bytes_arrived_ = 0;
  /// Of the steps that have not been acknowledged.
  std::size_t steps_ = 0;
  std::size_t step_bytes_ = 0;
  /// In half steps. It is absent until the first step has been replayed.
  std::optional<std::int64_t> credit_;
  bool has_caught_up_ = false;
  bool is_finished_ = false;
};

}  // namespace troupe
