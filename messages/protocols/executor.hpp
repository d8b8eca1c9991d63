#pragma once

#include "messages/protocols/common.hpp"

namespace troupe {

/// Runs `call` after all calls that were enqueued before it.
struct Enqueue {
  Call call;
};

/// From the reply of the call that was running.
struct CallEnded {
  Status status;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Enqueue)
TROUPE_LOCAL_MESSAGE(CallEnded)

namespace troupe {

using ExecutorActor = Accepts<Enqueue, CallEnded, Cancel, Wake>;

}  // namespace troupe
