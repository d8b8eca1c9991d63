#pragma once

#include "messages/protocols/session.hpp"
//
#include <caf/message.hpp>

namespace troupe {

/// From a node. The client now dials the link.
struct SessionOpened {
  RemoteSession session;
  /// Where other nodes are to dial it, if not where its client has.
  Address advertised;
  std::uint64_t link_token = 0;
};
TROUPE_FIELDS(SessionOpened, x.session, x.advertised, x.link_token)

/// From a node, for the order with this id. Id 0 is the request for a session.
struct Refused {
  CallId order = 0;
  Status reason;
};
TROUPE_FIELDS(Refused, x.order, x.reason)

/// From the links: the node has admitted a connection. `broker` answers `request` with its actor.
struct SocketOpened {
  caf::actor broker;
  caf::message request;
};

/// From the application: an order to pass on, in sequence.
struct Forward {
  Order order;
  Parcel parcel;
  Deadline deadline;
  std::stop_token stop;
  ReplyPtr reply;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(SocketOpened)
TROUPE_LOCAL_MESSAGE(Forward)

namespace troupe {

/// A client, as the node that serves it sees it.
using Client = Accepts<SessionOpened, Refused>;
/// The client's end of an executor on another node.
using RemoteExecutorActor =
    AlsoAccepts<Client, SocketOpened, Forward, Cancel, ParcelArrived, LinkLost, Wake>;

}  // namespace troupe
