#pragma once

#include "actors/links/link.hpp"
#include "messages/protocols/node.hpp"

// Hands connected sockets to CAF's protocol for remote actors. CAF's own way to connect has no
// deadline, blocks all other connecting, and remembers a node by its address after a restart.
namespace troupe {

/// Offers a node or a coordinator to whoever is at the other end of `socket`.
void serve_over(caf::actor_system& system, int socket, const caf::strong_actor_ptr& actor);

/// The message that makes CAF take `socket` to a node.
SocketOpened connection_over(caf::actor_system& system, int socket);

/// Dials `address`, and waits for the actor that is offered there. It is not for a handler.
caf::strong_actor_ptr reach(caf::actor_system& system, Transport& transport, const Address& address,
                            Deadline deadline);

}  // namespace troupe
