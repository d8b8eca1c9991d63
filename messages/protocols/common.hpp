#pragma once

#include "messages/call.hpp"
#include "messages/protocols/caf.hpp"

// Messages that several actors take.
namespace troupe {

/// From an actor's own alarm.
struct Wake {
  Deadline due;
};

/// Ends a call, if it has not ended yet.
struct Cancel {
  CallId call = 0;
  Status reason;
};

/// Makes an actor that the application has started end with the receiver.
struct Adopt {
  caf::actor child;
  ReplyPtr reply;
};

/// From a link. An actor with several tells them apart by epoch and peer.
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

TROUPE_LOCAL_MESSAGE(Wake)
TROUPE_LOCAL_MESSAGE(Cancel)
TROUPE_LOCAL_MESSAGE(Adopt)
TROUPE_LOCAL_MESSAGE(PacketArrived)
TROUPE_LOCAL_MESSAGE(LinkLost)
