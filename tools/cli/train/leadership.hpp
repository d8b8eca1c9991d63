#pragma once

#include <atomic>

#include "etcd/election.hpp"
#include "train/placement.hpp"

namespace troupe::cli {

/// Thrown when another process is, or is about to be, the job's coordinator.
struct Deposed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// One term of a rank as its job's coordinator.
struct Leadership {
  const Placement& placement;
  const TrainingWorker& worker;
  /// Null without --etcd.
  Election* election = nullptr;
  std::uint64_t term = 0;
};

/// Follows etcd for a coordinator, on a thread of its own. It tells the trainer which workers are
/// alive, and resigns if the trainer has reached only a minority of them for some time.
class LeaseWatcher {
 public:
  /// `on_doubt` is called on that thread for as long as the lease is not certain.
  LeaseWatcher(const Leadership& leadership, Trainer& trainer, std::function<void()> on_doubt);

  Role role() const;
  /// How many workers the job waits with, or nothing while it goes on.
  void set_waiting(std::optional<std::size_t> members) {
    waiting_with_ = members.value_or(SIZE_MAX);
  }

 private:
  void run(const std::stop_token& stop);

  Leadership leadership_;
  Trainer* trainer_;
  std::function<void()> on_doubt_;
  std::atomic<std::size_t> waiting_with_ = SIZE_MAX;
  std::jthread thread_;
};

}  // namespace troupe::cli
