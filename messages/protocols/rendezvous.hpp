#pragma once

#include "messages/protocols/step.hpp"

namespace troupe {

/// Leaves a value under a key, and is answered at once. Either side may come first, and both queue
/// per key.
struct Post {
  std::string key;
  Tensor value;
  Waiter waiter;
};

/// Asks for the next value under a key.
struct Collect {
  std::string key;
  Waiter waiter;
};

/// From a step that exits: it needs no value any more.
struct Withdraw {
  StepActor step;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Post)
TROUPE_LOCAL_MESSAGE(Collect)
TROUPE_LOCAL_MESSAGE(Withdraw)

namespace troupe {

using RendezvousActor = Accepts<Post, Collect, Withdraw>;

/// A rendezvous that outlives single calls.
struct SharedRendezvous {
  RendezvousActor actor;
  /// Ends the actor when it is dropped.
  std::shared_ptr<void> ownership;
};

}  // namespace troupe
