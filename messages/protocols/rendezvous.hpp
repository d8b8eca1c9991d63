#pragma once

#include "messages/protocols/step.hpp"

// A step talks to its private rendezvous directly. For a shared one it sends the same messages to
// the session, which finds the rendezvous by its id, or passes a value on to another task.
namespace troupe {

/// Leaves a value under a key, and is answered at once. Sends and receives queue for each key.
struct Send {
  std::uint64_t rendezvous = 0;
  std::string key;
  Tensor value;
  Waiter waiter;
};

/// Asks for the next value under a key.
struct Recv {
  std::uint64_t rendezvous = 0;
  std::string key;
  Waiter waiter;
};

/// From a link: a value that another task has sent, or why there was no room for it.
struct RemoteSend {
  std::uint64_t rendezvous = 0;
  std::string key;
  Tensor value;
  Status drop_status;
};

/// From a step that exits, and so takes no more values.
struct CancelRecvs {
  std::uint64_t rendezvous = 0;
  StepActor step;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Send)
TROUPE_LOCAL_MESSAGE(Recv)
TROUPE_LOCAL_MESSAGE(RemoteSend)
TROUPE_LOCAL_MESSAGE(CancelRecvs)

namespace troupe {

using RendezvousActor = Accepts<Send, Recv, RemoteSend, CancelRecvs>;

}  // namespace troupe
