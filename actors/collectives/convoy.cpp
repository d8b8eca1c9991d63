#include "actors/collectives/convoy.hpp"

#include <utility>

namespace troupe {

Convoy::Convoy(Interconnect& interconnect, std::shared_ptr<const Roster> roster, int group_key,
               const Log& log)
    : interconnect_(&interconnect),
      roster_(std::move(roster)),
      name_(fmt::format("group {}", group_key)),
      log_(&log) {}

void Convoy::review(std::span<const std::int64_t> identities) {
  std::map<std::int64_t, int> holders;
  for (int rank = 0; rank < roster_->size(); ++rank) {
    const std::string& name = roster_->name_of(rank);
    if (identities[rank] == 0) return refuse(name + " has no NCCL, or has turned it off");
    const auto [holder, is_new] = holders.try_emplace(identities[rank], rank);
    if (!is_new) {
      return refuse(fmt::format("{} and {} share a card", roster_->name_of(holder->second), name));
    }
  }
}

void Convoy::refuse(const std::string& reason) {
  is_refused_ = true;
  (*log_)("staging", name_, reason);
  for (const auto& [ticket, waiting] : std::exchange(line_, {})) waiting.done({});
}

void Convoy::connect(const Tensor& invitation) {
  communicator_ = interconnect_->connect(invitation, roster_->rank(), roster_->size());
  (*log_)("nccl", name_, fmt::format("rank {} of {}", roster_->rank(), roster_->size()));
  launch_those_due();
}

void Convoy::board(std::int64_t ticket, std::shared_ptr<PreparedCollective> prepared, int root,
                   Communicator::Done done) {
  if (is_refused_) return done({});
  require(ticket >= launched_ && !line_.contains(ticket), "ticket {} was given twice", ticket);
  line_[ticket] = {std::move(prepared), root, std::move(done)};
  launch_those_due();
}

void Convoy::launch_those_due() {
  for (; communicator_ && line_.contains(launched_); ++launched_) {
    Waiting next = std::move(line_.extract(launched_).mapped());
    communicator_->launch(std::move(next.prepared), next.root, std::move(next.done));
  }
}

}  // namespace troupe
