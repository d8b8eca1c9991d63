#pragma once

#include <map>
#include <memory>

#include "actors/collectives/membership.hpp"
#include "devices/core/interconnect.hpp"
#include "messages/support/log.hpp"

namespace troupe {

/// One member's NCCL communicator within one epoch, and the collectives that wait for their launch.
/// NCCL needs the same launch order on all ranks, while members start collectives in any order. So
/// rank 0 gives each collective a sequence number once all have started it. Destroying the queue
/// aborts the communicator.
class LaunchQueue {
 public:
  LaunchQueue(Interconnect& interconnect, std::shared_ptr<const Membership> membership,
              int group_key, const Log& log);

  Interconnect& interconnect() const { return *interconnect_; }
  const Membership& membership() const { return *membership_; }
  /// Whether the members have found that they cannot form a communicator.
  bool uses_host() const { return uses_host_; }

  /// Only rank 0 assigns numbers. The others return -1, and learn rank 0's from a maximum.
  std::int64_t assign_sequence_number() {
    return membership_->rank() == 0 ? next_sequence_number_++ : -1;
  }

  /// Takes each rank's GPU identity, and falls back to the host if they cannot form a communicator.
  void check_identities(std::span<const std::int64_t> identities);
  void connect(const Tensor& unique_id);

  /// Launches the collective in sequence order. After a fallback to the host, it calls `done`
  /// without a launch.
  void enqueue(std::int64_t sequence_number, std::shared_ptr<PreparedCollective> prepared, int root,
               Communicator::Done done);

 private:
  struct QueuedLaunch {
    std::shared_ptr<PreparedCollective> prepared;
    int root = 0;
    Communicator::Done done;
  };

  void fall_back_to_host(const std::string& reason);
  void launch_in_order();

  Interconnect* interconnect_;
  std::shared_ptr<const Membership> membership_;
  std::string name_;
  const Log* log_;
  bool uses_host_ = false;
  std::int64_t next_sequence_number_ = 0;
  std::int64_t launched_ = 0;
  /// Keyed by sequence number.
  std::map<std::int64_t, QueuedLaunch> queue_;
  std::unique_ptr<Communicator> communicator_;
};

}  // namespace troupe
