#pragma once

#include "messages/protocols/device.hpp"

namespace troupe {

class CallQueue;

/// From a caller: there are new calls to take, or the executor has been released.
struct CallsSubmitted {};

/// From a compute thread: it is free to launch a batch.
struct ThreadReady {
  /// Null if the batch will not compute in this process.
  Grant grant;
};

/// From a compute thread: it has launched a batch of calls, and hands the queue back.
struct BatchLaunched {
  std::shared_ptr<CallQueue> queue;
};

/// From the future of the call that the queue was waiting for.
struct CallEnded {};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(CallsSubmitted)
TROUPE_LOCAL_MESSAGE(ThreadReady)
TROUPE_LOCAL_MESSAGE(BatchLaunched)
TROUPE_LOCAL_MESSAGE(CallEnded)

namespace troupe {

using ExecutorActor = Accepts<CallsSubmitted, ThreadReady, BatchLaunched, CallEnded, Cancel, Timer>;

}  // namespace troupe
