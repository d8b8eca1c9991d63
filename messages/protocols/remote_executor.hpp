#pragma once

#include "messages/protocols/session.hpp"

namespace troupe {

/// From a node. The client now dials the link.
struct SessionOpened {
  RemoteSession session;
  std::uint16_t link_port = 0;
  std::uint64_t link_token = 0;
};
TROUPE_FIELDS(SessionOpened, x.session, x.link_port, x.link_token)

/// From a node, for the order with this id. Id 0 is the request for a session.
struct Refused {
  CallId order = 0;
  Status reason;
};
TROUPE_FIELDS(Refused, x.order, x.reason)

/// From the application: an order to pass on, in sequence.
struct Forward {
  Order order;
  Parcel parcel;
  Deadline deadline;
  std::stop_token stop;
  ReplyPtr reply;
};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(Forward)

namespace troupe {

/// A client, as the node that serves it sees it.
using Client = Accepts<SessionOpened, Refused>;
/// The client's end of an executor on another node.
using RemoteExecutorActor = AlsoAccepts<Client, Forward, Cancel, ParcelArrived, LinkLost, Wake>;

}  // namespace troupe
