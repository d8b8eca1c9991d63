#pragma once

#include "messages/protocols/group.hpp"

namespace troupe {

/// Gives `call` a step, at once.
struct Start {
  Call call;
};

/// From a step whose call has succeeded. A step whose call fails exits instead.
struct StepIdle {
  CallId call = 0;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Start)
TROUPE_LOCAL_MESSAGE(StepIdle)

namespace troupe {

/// A session, as a client in another process sees it.
using RemoteSession = Accepts<JoinGroup>;
using SessionActor =
    AlsoAccepts<RemoteSession, Start, StepIdle, StartCollectives, AttachMember, Adopt>;

}  // namespace troupe
