#pragma once

#include "messages/protocols/step.hpp"

namespace troupe {

/// Leaves a value under a key. Either side may come first, and both queue per key.
struct Post {
  int key = 0;
  Tensor value;
};

/// Asks for the next value under a key.
struct Collect {
  int key = 0;
  Waiter waiter;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Post)
TROUPE_LOCAL_MESSAGE(Collect)

namespace troupe {

using RendezvousActor = Accepts<Post, Collect>;

}  // namespace troupe
