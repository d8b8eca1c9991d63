#include "train/leadership.hpp"

namespace troupe::cli {
namespace {

constexpr std::chrono::milliseconds watch_interval{100};
/// Longer than the leases of workers that have died.
constexpr std::chrono::seconds max_time_as_minority{6};

}  // namespace

LeaseWatcher::LeaseWatcher(const Leadership& leadership, Trainer& trainer,
                           std::function<void()> on_doubt)
    : leadership_(leadership),
      trainer_(&trainer),
      on_doubt_(std::move(on_doubt)),
      thread_(std::bind_front(&LeaseWatcher::run, this)) {}

Role LeaseWatcher::role() const {
  const Standing standing = leadership_.election->standing();
  // A process that is cut off from etcd alone hears of its successor through its own worker.
  const bool is_ours =
      standing.term == leadership_.term && leadership_.worker.standing().term <= leadership_.term;
  return is_ours ? standing.role : Role::follower;
}

void LeaseWatcher::run(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  Election& election = *leadership_.election;
  std::vector<std::string> known;
  Clock::time_point majority_at = Clock::now();
  for (std::uint64_t version = 0; !stop.stop_requested();) {
    version = election.wait_for_change(version, watch_interval, stop).version;
    std::vector<std::string> members = election.members();
    if (role() != Role::leader) {
      on_doubt_();
      continue;
    }
    if (waiting_with_ >= (members.size() + 1) / 2) majority_at = Clock::now();
    if (Clock::now() - majority_at > max_time_as_minority) election.resign();
    if (members != known) trainer_->set_live_nodes(known = std::move(members));
  }
}

}  // namespace troupe::cli
