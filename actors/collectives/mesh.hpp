#pragma once

#include <functional>
#include <map>
#include <optional>

#include "actors/collectives/roster.hpp"
#include "actors/collectives/standing.hpp"

namespace troupe {

/// One member's links within one epoch, and the parcels on their way in and out. A link is opened
/// when it is first needed, so a member of n has about log n of them.
class Mesh {
 public:
  static constexpr std::size_t max_early_parcels = std::size_t{1} << 20;

  /// The tokens of all members' links derive from `secret`.
  Mesh(std::shared_ptr<const Roster> roster, std::uint64_t secret, Links& links,
       std::function<Link::Events(int peer)> events);

  /// The peer must do the same soon. False if the link is there already.
  bool connect(int peer);
  /// Null if there is none.
  const Standing::LinkList& links() const { return links_; }

  /// The parcel waits for `flush`, so that those of several collectives share one write.
  void send(int peer, Parcel&& parcel);
  void flush();

  /// Throws if too many parcels wait already.
  void keep(int peer, Parcel&& parcel);
  /// The first that has come from `peer` under `key`.
  std::optional<Parcel> take(int peer, std::uint64_t key);

 private:
  struct Neighbour {
    LinkPtr link;
    std::vector<Parcel> outbox;
  };

  std::shared_ptr<const Roster> roster_;
  std::uint64_t secret_;
  Links* maker_;
  std::function<Link::Events(int)> events_;
  std::map<int, Neighbour> neighbours_;
  Standing::LinkList links_;
  std::vector<Neighbour*> unflushed_;
  /// By key and peer, each in order of arrival.
  std::multimap<std::pair<std::uint64_t, int>, Parcel> inbox_;
};

}  // namespace troupe
