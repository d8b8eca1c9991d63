#include "actors/basp.hpp"
//

#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/send.hpp>

namespace troupe {
namespace {

using Interface = std::set<std::string>;

// CAF files a published actor under a port, which a socket of ours does not have.
constexpr std::uint16_t nominal_port = 1;

caf::actor broker_of(caf::actor_system& system) {
  return system.middleman().named_broker<caf::io::basp_broker>(caf::atom("BASP"));
}

/// For each node that it meets, CAF starts an actor for remote spawning, and never frees it.
void end_spawn_helpers(caf::actor_system& system) {
  // The broker runs on the middleman's thread.
  system.middleman().run_later([broker = broker_of(system)] {
    auto& helpers =
        dynamic_cast<caf::io::basp_broker&>(*caf::actor_cast<caf::abstract_actor*>(broker))
            .spawn_servers;
    for (const auto& [node, helper] : helpers) caf::anon_send_exit(helper, caf::exit_reason::kill);
    helpers.clear();
  });
}

caf::io::scribe_ptr take_over(caf::actor_system& system, int socket) {
  end_spawn_helpers(system);
  return system.middleman().backend().new_scribe(socket);
}

}  // namespace

void serve_over(caf::actor_system& system, int socket, const caf::strong_actor_ptr& actor) {
  caf::anon_send(broker_of(system), caf::publish_atom_v, take_over(system, socket), nominal_port,
                 actor, Interface());
}

SocketOpened connection_over(caf::actor_system& system, int socket) {
  return {broker_of(system),
          caf::make_message(caf::connect_atom_v, take_over(system, socket), nominal_port)};
}

}  // namespace troupe
