#pragma once

#include <functional>
#include <map>
#include <optional>

#include "actors/collectives/member_status.hpp"
#include "actors/collectives/membership.hpp"

namespace troupe {

/// One member's links within one epoch, and the packets on their way in and out. A link is opened
/// when it is first needed, so a member of n has about log n of them.
class PeerLinks {
 public:
  static constexpr std::size_t max_early_packets = std::size_t{1} << 20;

  /// The tokens of all members' links derive from `secret`.
  PeerLinks(std::shared_ptr<const Membership> membership, std::uint64_t secret,
            Transport& transport, std::function<Link::Events(int peer)> events);

  /// Opens this end of a link, and the peer must soon open the other. False if it is open already.
  bool connect(int peer);
  /// The open links, or null if there is none.
  const MemberStatus::LinkList& links() const { return links_; }

  /// The packet waits for `flush`, so that those of several collectives share one write.
  void send(int peer, Packet&& packet);
  void flush();

  /// Buffers a packet that came before its collective needs it. Throws if too many are buffered.
  void buffer_early(int peer, Packet&& packet);
  /// Removes the oldest buffered packet from `peer` under `key`.
  std::optional<Packet> take(int peer, std::uint64_t key);

 private:
  struct PeerLink {
    LinkPtr link;
    std::vector<Packet> outbox;
  };

  std::shared_ptr<const Membership> membership_;
  std::uint64_t secret_;
  Transport* transport_;
  std::function<Link::Events(int)> events_;
  std::map<int, PeerLink> peers_;
  MemberStatus::LinkList links_;
  std::vector<PeerLink*> unflushed_;
  /// The early packets, keyed by collective and peer, each in order of arrival.
  std::multimap<std::pair<std::uint64_t, int>, Packet> inbox_;
};

}  // namespace troupe
