#pragma once

#include "messages/protocols/step.hpp"
#include "messages/seat.hpp"

namespace troupe {

struct AllReduce;

TROUPE_FIELDS(Seat, x.name, x.links)

/// From the coordinator, once every live member is ready.
struct EpochBegun {
  std::uint64_t epoch = 0;
  int rank = 0;
  /// By rank.
  std::vector<Seat> seats;
  /// What the tokens of the epoch's links derive from.
  std::uint64_t secret = 0;
};
TROUPE_FIELDS(EpochBegun, x.epoch, x.rank, x.seats, x.secret)

/// From the coordinator, with the first cause that it heard of.
struct EpochEnded {
  std::uint64_t epoch = 0;
  Status reason;
};
TROUPE_FIELDS(EpochEnded, x.epoch, x.reason)

/// From a step, by way of its session.
struct Reduce {
  std::shared_ptr<const AllReduce> request;
  Waiter waiter;
};

/// From a compute thread: the merged chunk that a collective waits for.
struct Merged {
  std::uint64_t epoch = 0;
  int instance_key = 0;
  Tensor chunk;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Reduce)
TROUPE_LOCAL_MESSAGE(Merged)

namespace troupe {

/// A member, as other processes see it.
using RemoteMember = Accepts<EpochBegun, EpochEnded>;
using MemberActor = AlsoAccepts<RemoteMember, Reduce, Merged, ParcelArrived, LinkLost>;

}  // namespace troupe
