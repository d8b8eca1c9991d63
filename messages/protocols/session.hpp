#pragma once

#include "messages/protocols/group.hpp"
#include "messages/protocols/rendezvous.hpp"

namespace troupe {

/// Asks the session to run a call on a step actor.
struct StartCall {
  LocalCall call;
};

/// From a step whose call has succeeded. A step whose call fails exits instead.
struct StepIdle {
  CallId call = 0;
};

/// From a distributed step. The session starts the parts of one call after those of another, so
/// calls that write the same variables lock them in one order on all nodes, and cannot deadlock.
struct StartParts {
  std::shared_ptr<CallPhase> phase;
  DistributedStepActor step;
};

struct OpenRendezvous {
  std::uint64_t id = 0;
};

/// Fails a shared rendezvous's transfers, present and future. The first reason stays.
struct AbortRendezvous {
  std::uint64_t id = 0;
  Status reason;
};

/// Aborts a shared rendezvous that nobody refers to any more, and forgets it.
struct ReleaseRendezvous {
  std::uint64_t id = 0;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(StartCall)
TROUPE_LOCAL_MESSAGE(StepIdle)
TROUPE_LOCAL_MESSAGE(StartParts)
TROUPE_LOCAL_MESSAGE(OpenRendezvous)
TROUPE_LOCAL_MESSAGE(AbortRendezvous)
TROUPE_LOCAL_MESSAGE(ReleaseRendezvous)

namespace troupe {

/// The messages that every session takes, whether its context is in this process or in another.
using SessionActor =
    Accepts<StartCall, StepIdle, Cancel, Commit, StartCollectives, Send, Recv, RemoteSend,
            CancelRecvs, ReleaseRendezvous, JoinGroup, AttachMember, Adopt>;

/// The session of a context in this process.
using ContextSessionActor = AlsoAccepts<SessionActor, StartParts, OpenRendezvous, AbortRendezvous>;

}  // namespace troupe
