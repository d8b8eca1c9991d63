#pragma once

#include "actors/links/link.hpp"
#include "messages/protocols/common.hpp"

// Hands connected sockets to BASP, CAF's protocol for remote actors. CAF's own way to connect has
// no deadline, blocks all other connecting, and remembers a node by its address after a restart.
namespace troupe {

/// The broker of Troupe's connections. An application's own connections have another, so a
/// cluster's messages never take a route that has not passed Troupe's handshake.
caf::actor cluster_broker(caf::actor_system& system);

/// Offers a node or a coordinator to whoever is at the other end of `socket`.
void publish_on_socket(caf::actor_system& system, int socket, const caf::strong_actor_ptr& actor);

/// Connects to `address`, and gets the actor that is offered there. `lost` is called if the
/// connection cannot be opened, or if the peer later falls silent.
Future<caf::strong_actor_ptr> connect_to_actor(caf::actor_system& system, Transport& transport,
                                               const Address& address,
                                               std::function<void(Status)> lost);

/// Drops the reference to the system's logger that spawning leaves in this thread. No other thread
/// could destroy the system while that reference existed.
void release_logger();

}  // namespace troupe
