#pragma once

#include "messages/core/packet.hpp"
#include "messages/protocols/caf.hpp"
#include "messages/support/future.hpp"
#include "messages/support/runner.hpp"

// Messages that several actors take.
namespace troupe {

/// From an actor's own alarm.
struct Timer {
  TimePoint due;
};

/// Ends a call, unless it has ended. Every actor that can hold a call takes this message.
struct Cancel {
  CallId call = 0;
  Status reason;
};
TROUPE_FIELDS(Cancel, x.call, x.reason)

/// Makes an actor that was spawned outside the tree a child of the receiver.
struct Adopt {
  caf::actor child;
  Promise<> adopted;
};

/// From a link. An actor with several links tells them apart by epoch and peer.
struct PacketArrived {
  Packet packet;
  std::uint64_t epoch = 0;
  int peer = 0;
};

struct LinkLost {
  Status reason;
  std::uint64_t epoch = 0;
  int peer = 0;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Timer)
TROUPE_LOCAL_MESSAGE(Adopt)
TROUPE_LOCAL_MESSAGE(PacketArrived)
TROUPE_LOCAL_MESSAGE(LinkLost)
