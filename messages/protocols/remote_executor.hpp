#pragma once

#include "messages/protocols/worker_session.hpp"

// The client's end of a session on another node.
namespace troupe {

struct RpcRequest;

struct RemoteDevice {
  std::string type;
  int index = 0;
  std::uint64_t incarnation = 0;
};
TROUPE_FIELDS(RemoteDevice, x.type, x.index, x.incarnation)

/// From a node. The client now connects the link.
struct SessionOpened {
  RemoteSession session;
  std::vector<RemoteDevice> devices;
  /// Where other nodes connect to this one, if that is not the address that the client has used.
  Address advertised;
  std::uint64_t link_token = 0;
};
TROUPE_FIELDS(SessionOpened, x.session, x.devices, x.advertised, x.link_token)

/// From a node that will not open the session.
struct SessionRefused {
  Status reason;
};
TROUPE_FIELDS(SessionRefused, x.reason)

/// From a node, for a request that was cancelled before it arrived, and so will never start.
struct RequestRejected {
  Cancel cancel;
};
TROUPE_FIELDS(RequestRejected, x.cancel)

/// From the network: the connection to the node has been opened, or has failed.
struct NodeConnected {
  Status status;
  caf::strong_actor_ptr node;
};

/// Sends requests to the node, in order and in as few batches as they fit.
struct SubmitRequests {
  std::vector<std::shared_ptr<RpcRequest>> requests;
};

/// The client has dropped objects on the node, which should hear of that soon.
struct ObjectsReleased {};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(NodeConnected)
TROUPE_LOCAL_MESSAGE(SubmitRequests)
TROUPE_LOCAL_MESSAGE(ObjectsReleased)

namespace troupe {

/// A client, as the node that serves it sees it.
using ClientActor = Accepts<SessionOpened, SessionRefused, RequestRejected>;

using RemoteExecutorActor = AlsoAccepts<ClientActor, SubmitRequests, PacketArrived, Cancel, Commit,
                                        ObjectsReleased, NodeConnected, LinkLost, Timer>;

}  // namespace troupe
