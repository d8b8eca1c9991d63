#include "actors/collectives/launch_queue.hpp"

#include <utility>

namespace troupe {

LaunchQueue::LaunchQueue(Interconnect& interconnect, std::shared_ptr<const Membership> membership,
                         int group_key, const Log& log)
    : interconnect_(&interconnect),
      membership_(std::move(membership)),
      name_(fmt::format("group {}", group_key)),
      log_(&log) {}

void LaunchQueue::check_identities(std::span<const std::int64_t> identities) {
  std::map<std::int64_t, int> holders;
  for (int rank = 0; rank < membership_->size(); ++rank) {
    const std::string& name = membership_->name_of(rank);
    if (identities[rank] == 0)
      return fall_back_to_host(name + " has no NCCL, or has turned it off");
    const auto [holder, is_new] = holders.try_emplace(identities[rank], rank);
    if (!is_new) {
      return fall_back_to_host(
          fmt::format("{} and {} share a GPU", membership_->name_of(holder->second), name));
    }
  }
}

void LaunchQueue::fall_back_to_host(const std::string& reason) {
  uses_host_ = true;
  (*log_)("staging", name_, reason);
  for (const auto& [sequence_number, waiting] : std::exchange(queue_, {})) waiting.done({});
}

void LaunchQueue::connect(const Tensor& unique_id) {
  communicator_ = interconnect_->connect(unique_id, membership_->rank(), membership_->size());
  (*log_)("nccl", name_, fmt::format("rank {} of {}", membership_->rank(), membership_->size()));
  launch_in_order();
}

void LaunchQueue::enqueue(std::int64_t sequence_number,
                          std::shared_ptr<PreparedCollective> prepared, int root,
                          Communicator::Done done) {
  if (uses_host_) return done({});
  require(sequence_number >= launched_ && !queue_.contains(sequence_number),
          "sequence number {} was given twice", sequence_number);
  queue_[sequence_number] = {std::move(prepared), root, std::move(done)};
  launch_in_order();
}

void LaunchQueue::launch_in_order() {
  for (; communicator_ && queue_.contains(launched_); ++launched_) {
    QueuedLaunch next = std::move(queue_.extract(launched_).mapped());
    communicator_->launch(std::move(next.prepared), next.root, std::move(next.done));
  }
}

}  // namespace troupe
