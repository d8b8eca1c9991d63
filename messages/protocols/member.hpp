#pragma once

#include "messages/core/member_info.hpp"
#include "messages/protocols/step.hpp"

namespace troupe {

struct CollectiveCall;

TROUPE_FIELDS(MemberInfo, x.name, x.links)

// From the coordinator.

/// A member's rank in the next epoch.
struct RankAssigned {
  std::uint64_t epoch = 0;
  int rank = 0;
  int size = 0;
};
TROUPE_FIELDS(RankAssigned, x.epoch, x.rank, x.size)

/// The coordinator has refused the member, or has let it leave.
struct MemberRemoved {
  Status reason;
};
TROUPE_FIELDS(MemberRemoved, x.reason)

struct EpochBegun {
  std::uint64_t epoch = 0;
  int rank = 0;
  /// Indexed by rank.
  std::vector<MemberInfo> members;
  /// The tokens of the epoch's links derive from this random number.
  std::uint64_t secret = 0;
};
TROUPE_FIELDS(EpochBegun, x.epoch, x.rank, x.members, x.secret)

/// `reason` is the first failure that the coordinator has heard of.
struct EpochEnded {
  Status reason;
  RankAssigned next;
};
TROUPE_FIELDS(EpochEnded, x.reason, x.next)

/// The coordinator's reply to a StragglerQuery: who has not entered the collective.
struct StragglerReport {
  std::uint64_t epoch = 0;
  std::uint64_t instance = 0;
  /// The names of up to 8 missing members. `ranks` lists the same members.
  std::string names;
  std::vector<int> ranks;
};
TROUPE_FIELDS(StragglerReport, x.epoch, x.instance, x.names, x.ranks)

/// A member wants to leave. Every member echoes this once none of its collectives depends on the
/// others any more.
struct Quiesce {
  std::uint64_t round = 0;
};
TROUPE_FIELDS(Quiesce, x.round)

// From a member, by way of the coordinator.

/// Asks who has not entered a collective.
struct StragglerQuery {
  std::uint64_t epoch = 0;
  std::uint64_t instance = 0;
};
TROUPE_FIELDS(StragglerQuery, x.epoch, x.instance)

/// Asks rank `to` for a link.
struct LinkRequest {
  std::uint64_t epoch = 0;
  int from = 0;
  int to = 0;
};
TROUPE_FIELDS(LinkRequest, x.epoch, x.from, x.to)

// From this process.

/// Starts collectives of one device in one group. A step sends this by way of its session.
struct StartCollectives {
  std::shared_ptr<std::vector<CollectiveCall>> calls;
  /// Null for a direct call.
  StepActor step;
};

/// A task that the member handed to another thread, such as a large reduction, has finished.
struct CollectiveTaskDone {
  std::uint64_t generation = 0;
  std::uint64_t instance = 0;
  Status status;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(StartCollectives)
TROUPE_LOCAL_MESSAGE(CollectiveTaskDone)

namespace troupe {

/// A member, as other processes see it.
using RemoteMember = Accepts<RankAssigned, MemberRemoved, EpochBegun, EpochEnded, StragglerReport,
                             Quiesce, StragglerQuery, LinkRequest>;
using MemberActor = AlsoAccepts<RemoteMember, StartCollectives, Cancel, CollectiveTaskDone,
                                PacketArrived, LinkLost, Timer>;

}  // namespace troupe
