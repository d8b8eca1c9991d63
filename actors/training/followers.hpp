#pragma once

#include "actors/training/state_sender.hpp"

namespace troupe {

/// All transfers that one trainer serves, by their links' tokens.
class Followers {
 public:
  static constexpr std::size_t max_transfers = 64;

  /// Throws ResourceExhausted if there are too many.
  void add(const job::Serve& order, LinkPtr link, TimePoint now);
  void remove(std::uint64_t token) { transfers_.erase(token); }
  void clear() { transfers_.clear(); }
  /// Drops the transfer if the packet is no acknowledgement.
  void receive(std::uint64_t token, Packet packet, TimePoint now);
  void finish(std::uint64_t token, TimePoint now);

  /// Keeps a step's result for a later coordinator, which must report the steps that the last one
  /// has not. It goes wherever the state does, since a receiver may be the only one to survive.
  void keep_result(const job::StepDone& result);
  const std::map<StateVersion, job::StepDone>& kept_results() const { return results_; }

  /// Starts the transfers for which the last step, or nothing, is enough. Returns the order of one
  /// that needs a snapshot, if any does. No step may be running.
  std::optional<job::Serve> start_transfers(const StateVersion& version, TimePoint now);
  void start_with(std::uint64_t token, const Snapshot& snapshot, TimePoint now);

  /// Whether any receiver is to be sent the next step.
  bool are_following() const;
  bool allow_step() const;
  /// The replica has a new version. Without a step that leads there, all transfers end before it.
  void advance(std::optional<job::Replay> step, TimePoint now);
  /// Keeps no more than so much of the last step for a member that turns out to have missed it.
  void limit_last_step(std::size_t bytes);

  std::vector<std::uint64_t> take_caught_up();
  /// Drops the transfers whose receivers have been idle for `timeout`. Returns when to look again.
  std::optional<TimePoint> drop_overdue(TimePoint now, TimePoint::duration timeout);

 private:
  struct Transfer {
    job::Serve order;
    StateSender sender;
    bool has_started = false;
    bool is_to_finish = false;
  };

  static void start(Transfer& transfer, TimePoint now);

  std::map<std::uint64_t, Transfer> transfers_;
  std::optional<job::Replay> last_step_;
  std::map<StateVersion, job::StepDone> results_;
};

}  // namespace troupe
