#pragma once

#include "messages/protocols/common.hpp"

namespace troupe {

/// From the session, to a step that is idle. The deadline counts from now, with or without a turn.
struct Supervise {
  Call call;
  bool has_turn = true;
};

/// From the session: no other call writes this call's variables any more.
struct TakeTurn {
  CallId call = 0;
};

/// From a runner: the call's program has been built.
struct Bound {
  CallId call = 0;
};

/// From a runner: one part's run has come to a stop.
struct RunStopped {
  CallId call = 0;
  int part = 0;
};

/// From the call's other parts: all have computed.
struct Commit {
  CallId call = 0;
};

/// From the rendezvous or a member: the value that a part waits for.
struct Supply {
  CallId call = 0;
  int part = 0;
  Tensor value;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Supervise)
TROUPE_LOCAL_MESSAGE(TakeTurn)
TROUPE_LOCAL_MESSAGE(Bound)
TROUPE_LOCAL_MESSAGE(RunStopped)
TROUPE_LOCAL_MESSAGE(Commit)
TROUPE_LOCAL_MESSAGE(Supply)

namespace troupe {

using StepActor = Accepts<Supervise, TakeTurn, Bound, RunStopped, Commit, Supply, Cancel, Wake>;

/// A part of a call that waits for a value. It is answered with Supply, or with Cancel.
struct Waiter {
  StepActor step;
  CallId call = 0;
  int part = 0;
};

}  // namespace troupe
