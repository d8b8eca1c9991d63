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

}  // namespace

void serve_over(caf::actor_system& system, int socket, const RemoteNode& node) {
  caf::anon_send(broker_of(system), caf::publish_atom_v,
                 system.middleman().backend().new_scribe(socket), nominal_port,
                 caf::actor_cast<caf::strong_actor_ptr>(node), Interface());
}

SocketOpened connection_over(caf::actor_system& system, int socket) {
  return {broker_of(system),
          caf::make_message(caf::connect_atom_v, system.middleman().backend().new_scribe(socket),
                            nominal_port)};
}

}  // namespace troupe
