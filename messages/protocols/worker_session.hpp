#pragma once

#include "messages/protocols/session.hpp"

// The session of a client in another process. Its requests arrive in batches on a link.
namespace troupe {

struct HandledBatch;

/// From the client. It travels through CAF, so that it does not wait behind the tensors on the
/// link, and may therefore arrive before the request that it cancels.
struct CancelRemoteCall {
  Cancel cancel;
  /// The request's batch, counted from 1.
  std::uint64_t batch = 0;
};
TROUPE_FIELDS(CancelRemoteCall, x.cancel, x.batch)

/// From the client: renews the lease of an idle session.
struct KeepAlive {};
template <class Inspector>
typename Inspector::result_type inspect(Inspector& f, KeepAlive& /*message*/) {
  return f();
}

/// From a compute thread: it has handled a batch, and hands the request handler back.
struct BatchHandled {
  std::shared_ptr<HandledBatch> batch;
};

/// From the future of a request that had not ended with its batch.
struct RequestEnded {
  CallId request = 0;
};

/// From a compute thread: opens a link to another node of the client's cluster. `request` fails
/// when the link is lost.
struct ConnectPeer {
  CallId request = 0;
  std::string task;
  /// What errors call the other node.
  std::string name;
  std::uint64_t token = 0;
  /// Where to connect. If it is absent, the other node connects to this one.
  std::optional<Address> address;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(BatchHandled)
TROUPE_LOCAL_MESSAGE(RequestEnded)
TROUPE_LOCAL_MESSAGE(ConnectPeer)

namespace troupe {

/// A node's session, as its client sees it.
using RemoteSession = Accepts<JoinGroup, CancelRemoteCall, KeepAlive>;

using WorkerSessionActor =
    AlsoAccepts<SessionActor, PacketArrived, BatchHandled, RequestEnded, Vote, ConnectPeer,
                CancelRemoteCall, KeepAlive, LinkLost, Timer>;

}  // namespace troupe
