#pragma once

#include <functional>
#include <list>
#include <map>
#include <set>

#include "actors/spawn.hpp"

namespace troupe {

struct Collective;

/// A session's members, by group key and device. Where an op names a key that nobody has declared,
/// it forms a group of the session's own devices that come.
class GroupTable {
 public:
  static constexpr std::size_t max_members = 1024;
  /// Beyond this, the one that has been idle longest ends.
  static constexpr std::size_t max_local_groups = 32;

  /// `adopt` makes an actor the session's child.
  GroupTable(caf::actor_system& system, ServicesPtr services, std::function<void(caf::actor)> adopt)
      : system_(&system), services_(std::move(services)), adopt_(std::move(adopt)) {}

  /// Starts a member, unless one is given. Those of other groups under its key end.
  const MemberActor& take_seat(const Join& join, MemberActor member = {});
  /// Throws if the collective has no group, and cannot form one.
  const MemberActor& member_for(const Collective& request);
  /// If it was aborted in a declared group, that stays the answer to the group's collectives.
  void forget(const caf::actor_addr& member, const Status& reason);

 private:
  struct Held {
    /// Throws if it has ended.
    const MemberActor& living() const;

    GroupActor group;
    MemberActor member;
    Status end;
  };

  struct LocalGroup {
    int key = 0;
    int size = 0;
    GroupActor coordinator;
    std::set<std::string> devices;
  };

  LocalGroup& local_group_for(const Collective& request);
  void end_local_group(int key, const Status& reason);

  caf::actor_system* system_;
  ServicesPtr services_;
  std::function<void(caf::actor)> adopt_;
  std::map<std::pair<int, std::string>, Held> members_;
  /// The last used first.
  std::list<LocalGroup> local_groups_;
};

}  // namespace troupe
