#pragma once

#include "messages/protocols/step.hpp"
#include "messages/seat.hpp"

namespace troupe {

struct Entry;

TROUPE_FIELDS(Seat, x.name, x.links)

// From the coordinator.

/// A member's place in the epoch that comes next.
struct Seated {
  std::uint64_t epoch = 0;
  int rank = 0;
  int size = 0;
};
TROUPE_FIELDS(Seated, x.epoch, x.rank, x.size)

/// The member has no seat, or may now leave it.
struct Dismissed {
  Status reason;
};
TROUPE_FIELDS(Dismissed, x.reason)

struct EpochBegun {
  std::uint64_t epoch = 0;
  int rank = 0;
  /// By rank.
  std::vector<Seat> seats;
  /// What the tokens of the epoch's links derive from.
  std::uint64_t secret = 0;
};
TROUPE_FIELDS(EpochBegun, x.epoch, x.rank, x.seats, x.secret)

/// With the first cause that the coordinator has heard of.
struct EpochEnded {
  Status reason;
  Seated next;
};
TROUPE_FIELDS(EpochEnded, x.reason, x.next)

/// The answer to an Inquiry.
struct Absence {
  std::uint64_t epoch = 0;
  std::uint64_t instance = 0;
  /// Of the first few.
  std::string names;
  std::vector<int> ranks;
};
TROUPE_FIELDS(Absence, x.epoch, x.instance, x.names, x.ranks)

/// Someone wants to leave. A member sends it back once it no longer depends on the others.
struct Settle {
  std::uint64_t round = 0;
};
TROUPE_FIELDS(Settle, x.round)

// From a member, by way of the coordinator.

/// Asks who has not entered a collective.
struct Inquiry {
  std::uint64_t epoch = 0;
  std::uint64_t instance = 0;
};
TROUPE_FIELDS(Inquiry, x.epoch, x.instance)

/// Asks rank `to` for a link.
struct Introduction {
  std::uint64_t epoch = 0;
  int from = 0;
  int to = 0;
};
TROUPE_FIELDS(Introduction, x.epoch, x.from, x.to)

// From this process.

/// Collectives of one device in one group. Those of a step come by way of its session.
struct Enter {
  std::shared_ptr<std::vector<Entry>> entries;
  /// Null for a direct call.
  StepActor step;
};

/// The owner of some entries no longer waits for them.
struct Abandon {
  const void* owner = nullptr;
  Status reason;
};

/// From a runner: it has made a move of that collective.
struct Worked {
  std::uint64_t generation = 0;
  std::uint64_t instance = 0;
  Status status;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Enter)
TROUPE_LOCAL_MESSAGE(Abandon)
TROUPE_LOCAL_MESSAGE(Worked)

namespace troupe {

/// A member, as other processes see it.
using RemoteMember =
    Accepts<Seated, Dismissed, EpochBegun, EpochEnded, Absence, Settle, Inquiry, Introduction>;
using MemberActor =
    AlsoAccepts<RemoteMember, Enter, Abandon, Worked, ParcelArrived, LinkLost, Wake>;

}  // namespace troupe
