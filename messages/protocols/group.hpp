#pragma once

#include "messages/protocols/member.hpp"

namespace troupe {

/// Which slot of which group a member asks for.
struct JoinSpec {
  static constexpr int any_slot = -1;

  int key = 0;
  int size = 0;
  /// The member's rank in the first epoch. Members that give none are ranked by name.
  int slot = any_slot;
  MemberInfo info;
};
TROUPE_FIELDS(JoinSpec, x.key, x.size, x.slot, x.info)

/// From a new member. It is answered with RankAssigned or MemberRemoved.
struct JoinRequest {
  JoinSpec spec;
  RemoteMember member;
};
TROUPE_FIELDS(JoinRequest, x.spec, x.member)

/// Asks the coordinator to remove `member`, once the others have received all that it has sent.
struct LeaveRequest {
  RemoteMember member;
};
TROUPE_FIELDS(LeaveRequest, x.member)

/// A member has a collective to run, and needs `epoch` to begin.
struct RequestEpoch {
  std::uint64_t epoch = 0;
};
TROUPE_FIELDS(RequestEpoch, x.epoch)

/// A member cannot go on in `epoch`, whether that has begun or not.
struct EpochFailed {
  std::uint64_t epoch = 0;
  Status reason;
};
TROUPE_FIELDS(EpochFailed, x.epoch, x.reason)

/// A member's reply to a StragglerQuery.
struct StragglerReply {
  StragglerQuery query;
  bool has_entered = false;
};
TROUPE_FIELDS(StragglerReply, x.query, x.has_entered)

using GroupActor = Accepts<JoinRequest, LeaveRequest, Quiesce, RequestEpoch, EpochFailed,
                           StragglerQuery, StragglerReply, LinkRequest, Timer>;

/// Asks a session to start a member of a group.
struct JoinGroup {
  GroupActor group;
  JoinSpec spec;
  /// As in "/device:CPU:1". If it is empty, the member serves all of the session's devices.
  std::string device;
};
TROUPE_FIELDS(JoinGroup, x.group, x.spec, x.device)

/// Gives a session a member that has been started for it.
struct AttachMember {
  JoinGroup join;
  MemberActor member;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(AttachMember)
