#pragma once

#include <functional>
#include <map>
#include <set>

#include "actors/support/spawn.hpp"
#include "messages/support/lru_cache.hpp"

namespace troupe {

struct Collective;

/// A session's members, by group key and device. If an op names a key that nobody has declared, the
/// table forms a local group of the session's devices that run such an op.
class GroupTable {
 public:
  static constexpr std::size_t max_members = 1024;
  /// Beyond this, the least recently used local group ends.
  static constexpr std::size_t max_local_groups = 32;

  /// `adopt` makes an actor the session's child.
  GroupTable(WorkerEnvPtr env, std::function<void(caf::actor)> adopt)
      : env_(std::move(env)), adopt_(std::move(adopt)) {}

  /// Starts a member, unless one is given. Members of other groups with the same key end.
  const MemberActor& add_member(const JoinGroup& join, MemberActor member = {});
  /// Throws if the collective has no group, and cannot form one.
  const MemberActor& member_for(const Collective& request);
  /// Forgets a member that has exited. If it was aborted in a declared group, that group's later
  /// collectives fail with the same reason.
  void on_down(const caf::actor_addr& member, const Status& reason);

 private:
  struct Registration {
    /// Throws if the member has ended.
    const MemberActor& get_or_throw() const;

    GroupActor group;
    MemberActor member;
    Status end;
  };

  struct LocalGroup {
    int size = 0;
    GroupActor coordinator;
    std::set<std::string> devices;
  };

  LocalGroup& local_group_for(const Collective& request);
  void end_local_group(int key, const Status& reason);

  WorkerEnvPtr env_;
  std::function<void(caf::actor)> adopt_;
  std::map<std::pair<int, std::string>, Registration> members_;
  LruCache<int, LocalGroup> local_groups_;
};

}  // namespace troupe
