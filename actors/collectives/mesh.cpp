#include "actors/collectives/mesh.hpp"

#include <algorithm>

#include "messages/fail.hpp"

namespace troupe {

Mesh::Mesh(std::shared_ptr<const Roster> roster, std::uint64_t secret, Links& links,
           std::function<Link::Events(int)> events)
    : roster_(std::move(roster)), secret_(secret), maker_(&links), events_(std::move(events)) {}

bool Mesh::connect(int peer) {
  if (neighbours_.contains(peer)) return false;
  const int rank = roster_->rank();
  const auto [low, high] = std::minmax(rank, peer);
  const std::uint64_t token = secret_ + (static_cast<std::uint64_t>(low) * roster_->size()) + high;
  // Members without an address all share one process, which does not listen.
  const Address& theirs = roster_->seats.at(peer).links;
  const bool listens = !roster_->seats[rank].links.host.empty();
  const bool dials = listens == theirs.host.empty() ? !listens : rank == high;
  const LinkPtr link =
      dials ? maker_->dial(theirs, token, events_(peer)) : maker_->accept(token, events_(peer));
  neighbours_[peer].link = link;
  std::vector<LinkPtr> all = links_ ? *links_ : std::vector<LinkPtr>();
  all.push_back(link);
  links_ = std::make_shared<const std::vector<LinkPtr>>(std::move(all));
  return true;
}

void Mesh::send(int peer, Parcel&& parcel) {
  Neighbour& neighbour = neighbours_.at(peer);
  if (neighbour.outbox.empty()) unflushed_.push_back(&neighbour);
  neighbour.outbox.push_back(std::move(parcel));
}

void Mesh::flush() {
  for (Neighbour* neighbour : unflushed_) {
    neighbour->link->send_all(neighbour->outbox);
    neighbour->outbox.clear();
  }
  unflushed_.clear();
}

void Mesh::keep(int peer, Parcel&& parcel) {
  if (inbox_.size() == max_early_parcels) {
    fail(Code::resource_exhausted, "{} is too far ahead of {}", roster_->name_of(peer),
         roster_->name_of(roster_->rank()));
  }
  const std::pair place(parcel.key, peer);
  inbox_.emplace(place, std::move(parcel));
}

std::optional<Parcel> Mesh::take(int peer, std::uint64_t key) {
  const auto first = inbox_.lower_bound({key, peer});
  if (first == inbox_.end() || first->first != std::pair(key, peer)) return {};
  return std::move(inbox_.extract(first).mapped());
}

}  // namespace troupe
