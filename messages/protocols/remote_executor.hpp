#pragma once

#include "messages/protocols/desk.hpp"
#include "messages/protocols/session.hpp"
#include "messages/session_terms.hpp"
//
#include <caf/message.hpp>

namespace troupe {

/// From a node. The client now dials the link.
struct SessionOpened {
  RemoteSession session;
  RemoteDesk desk;
  std::vector<OfferedDevice> devices;
  /// Where other nodes are to dial it, if not where its client has.
  Address advertised;
  std::uint64_t link_token = 0;
};
TROUPE_FIELDS(OfferedDevice, x.type, x.index, x.incarnation)
TROUPE_FIELDS(SessionOpened, x.session, x.desk, x.devices, x.advertised, x.link_token)

/// From a node, for an order that was recalled before it came. Id 0 is the request for a session.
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

/// From its peer: something is due earlier than it has said.
struct Tend {};

}  // namespace troupe

TROUPE_LOCAL_MESSAGE(SocketOpened)
TROUPE_LOCAL_MESSAGE(Tend)

namespace troupe {

/// A client, as the node that serves it sees it.
using Client = Accepts<SessionOpened, Refused>;
/// The client's end of a session on another node.
using RemoteExecutorActor = AlsoAccepts<Client, SocketOpened, Tend, Cancel, LinkLost, Wake>;

}  // namespace troupe
