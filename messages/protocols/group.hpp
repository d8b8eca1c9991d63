#pragma once

#include "messages/protocols/member.hpp"

namespace troupe {

/// Which seat of which group.
struct Booking {
  static constexpr int any_place = -1;

  int key = 0;
  int size = 0;
  /// The first epoch's rank. Members that give none are ranked by name.
  int place = any_place;
  Seat seat;
};
TROUPE_FIELDS(Booking, x.key, x.size, x.place, x.seat)

/// From a new member. It is answered with Seated or Dismissed.
struct Enrol {
  Booking booking;
  RemoteMember member;
};
TROUPE_FIELDS(Enrol, x.booking, x.member)

/// Asks that `member` be dismissed, once the others have all that they need of it.
struct Leave {
  RemoteMember member;
};
TROUPE_FIELDS(Leave, x.member)

/// A member has a collective to run, and needs `epoch` to begin.
struct Ready {
  std::uint64_t epoch = 0;
};
TROUPE_FIELDS(Ready, x.epoch)

/// A member cannot go on in `epoch`, whether that has begun or not.
struct EpochFailed {
  std::uint64_t epoch = 0;
  Status reason;
};
TROUPE_FIELDS(EpochFailed, x.epoch, x.reason)

/// A member's answer to an Inquiry.
struct Presence {
  Inquiry inquiry;
  bool has_entered = false;
};
TROUPE_FIELDS(Presence, x.inquiry, x.has_entered)

using GroupActor =
    Accepts<Enrol, Leave, Settle, Ready, EpochFailed, Inquiry, Presence, Introduction, Wake>;

/// Asks a session to take a seat in a group.
struct Join {
  GroupActor group;
  Booking booking;
  /// As in "/device:CPU:1". Without it, the seat is for all of the session's devices.
  std::string device;
};
TROUPE_FIELDS(Join, x.group, x.booking, x.device)

/// Gives a session a member that has been started for it.
struct Attach {
  Join join;
  MemberActor member;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Attach)
