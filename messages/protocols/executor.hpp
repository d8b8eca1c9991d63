#pragma once

#include <optional>

#include "messages/protocols/common.hpp"

namespace troupe {

/// From its queue: there are new jobs, a job was stopped, or the executor is no longer needed.
struct Review {};

/// From a compute thread: it has run a batch of brief jobs, up to the one that makes `call`.
struct BatchEnded {
  std::optional<Call> call;
  /// Whether the next job has to wait for those that other processes have.
  bool is_stalled = false;
};

/// From the reply of that call, or from the last job to land.
struct CallEnded {
  Status status;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Review)
TROUPE_LOCAL_MESSAGE(BatchEnded)
TROUPE_LOCAL_MESSAGE(CallEnded)

namespace troupe {

using ExecutorActor = Accepts<Review, BatchEnded, CallEnded, Wake>;

}  // namespace troupe
