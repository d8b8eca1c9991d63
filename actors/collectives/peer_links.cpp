#include "actors/collectives/peer_links.hpp"

#include <algorithm>

#include "messages/support/fail.hpp"

namespace troupe {

PeerLinks::PeerLinks(std::shared_ptr<const Membership> membership, std::uint64_t secret,
                     Transport& transport, std::function<Link::Events(int)> events)
    : membership_(std::move(membership)),
      secret_(secret),
      transport_(&transport),
      events_(std::move(events)) {}

bool PeerLinks::connect(int peer) {
  if (peers_.contains(peer)) return false;
  const int rank = membership_->rank();
  const auto [low, high] = std::minmax(rank, peer);
  const std::uint64_t token =
      secret_ + (static_cast<std::uint64_t>(low) * membership_->size()) + high;
  // Members without an address all share one process, which does not listen.
  const Address& theirs = membership_->members.at(peer).links;
  const bool listens = !membership_->members[rank].links.host.empty();
  const bool is_client = listens == theirs.host.empty() ? !listens : rank == high;
  const LinkPtr link = is_client ? transport_->connect(theirs, token, events_(peer))
                                 : transport_->accept(token, events_(peer));
  peers_[peer].link = link;
  std::vector<LinkPtr> all = links_ ? *links_ : std::vector<LinkPtr>();
  all.push_back(link);
  links_ = std::make_shared<const std::vector<LinkPtr>>(std::move(all));
  return true;
}

void PeerLinks::send(int peer, Packet&& packet) {
  PeerLink& peer_link = peers_.at(peer);
  if (peer_link.outbox.empty()) unflushed_.push_back(&peer_link);
  peer_link.outbox.push_back(std::move(packet));
}

void PeerLinks::flush() {
  for (PeerLink* peer_link : unflushed_) {
    peer_link->link->send_all(peer_link->outbox);
    peer_link->outbox.clear();
  }
  unflushed_.clear();
}

void PeerLinks::buffer_early(int peer, Packet&& packet) {
  if (inbox_.size() == max_early_packets) {
    fail(Code::resource_exhausted, "{} is too far ahead of {}", membership_->name_of(peer),
         membership_->name_of(membership_->rank()));
  }
  const std::pair index(packet.key, peer);
  inbox_.emplace(index, std::move(packet));
}

std::optional<Packet> PeerLinks::take(int peer, std::uint64_t key) {
  const auto first = inbox_.lower_bound({key, peer});
  if (first == inbox_.end() || first->first != std::pair(key, peer)) return {};
  return std::move(inbox_.extract(first).mapped());
}

}  // namespace troupe
