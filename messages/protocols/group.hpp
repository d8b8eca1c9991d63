#pragma once

#include "messages/protocols/member.hpp"

namespace troupe {

/// From a new member, which takes its seat.
struct Enrol {
  int seat = 0;
  RemoteMember member;
};
TROUPE_FIELDS(Enrol, x.seat, x.member)

/// A member has a collective to run, and needs `epoch` to begin.
struct Ready {
  int seat = 0;
  std::uint64_t epoch = 0;
};
TROUPE_FIELDS(Ready, x.seat, x.epoch)

/// A member cannot go on in `epoch`, whether that has begun or not.
struct EpochFailed {
  std::uint64_t epoch = 0;
  Status reason;
};
TROUPE_FIELDS(EpochFailed, x.epoch, x.reason)

using GroupActor = Accepts<Enrol, Ready, EpochFailed>;

/// Asks a session to take a seat in the group that its functions know as `key`.
struct Join {
  GroupActor group;
  int key = 0;
  int seat = 0;
  std::string name;
};
TROUPE_FIELDS(Join, x.group, x.key, x.seat, x.name)

}  // namespace troupe
