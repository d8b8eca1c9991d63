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

/// From another process: a value, or why there was no room for it.
struct Deliver {
  std::string key;
  Tensor value;
  Status refusal;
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
TROUPE_LOCAL_MESSAGE(Deliver)
TROUPE_LOCAL_MESSAGE(Collect)
TROUPE_LOCAL_MESSAGE(Withdraw)

namespace troupe {

using RendezvousActor = Accepts<Post, Deliver, Collect, Withdraw>;

/// The actor of a rendezvous that outlives single calls.
struct OwnedRendezvous {
  RendezvousActor actor;
  /// Ends the actor when it is dropped.
  std::shared_ptr<void> ownership;
};

}  // namespace troupe
