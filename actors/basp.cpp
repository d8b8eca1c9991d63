#include "actors/basp.hpp"

#include <future>

#include "messages/descriptor.hpp"
#include "messages/fail.hpp"
//

#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

namespace troupe {
namespace {

using Interface = std::set<std::string>;

// CAF files a published actor under a port, which a socket of ours does not have.
constexpr std::uint16_t nominal_port = 1;
constexpr std::chrono::milliseconds least_patience{50};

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

Descriptor dial(Transport& transport, const Address& address, Deadline deadline) {
  // Whichever event comes first decides. A socket that comes too late closes with this.
  struct Attempt {
    std::promise<Status> ended;
    std::once_flag once;
    Descriptor socket;
  };
  const auto attempt = std::make_shared<Attempt>();
  const auto end = [attempt](const Status& status) {
    std::call_once(attempt->once, [&] { attempt->ended.set_value(status); });
  };
  std::future<Status> ended = attempt->ended.get_future();
  transport.connect_actors(address, {[attempt, end](int socket) {
                                       attempt->socket = Descriptor(socket);
                                       end({});
                                     },
                                     end});
  if (ended.wait_until(deadline) == std::future_status::timeout) {
    fail(Code::deadline_exceeded, "it did not answer in time");
  }
  if (Status status = ended.get(); !status.ok()) throw Error(std::move(status));
  return std::move(attempt->socket);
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

caf::strong_actor_ptr reach(caf::actor_system& system, Transport& transport, const Address& address,
                            Deadline deadline) {
  const SocketOpened opened = connection_over(system, dial(transport, address, deadline).release());
  const auto patience =
      std::chrono::ceil<std::chrono::milliseconds>(deadline - Deadline::clock::now());
  caf::strong_actor_ptr offered;
  const caf::scoped_actor self(system);
  // As in Supervised.
  caf::logger::set_current_actor_system(nullptr);
  self->request(opened.broker, std::max(patience, least_patience), opened.request)
      .receive([&](const caf::node_id&, const caf::strong_actor_ptr& actor,
                   const Interface&) { offered = actor; },
               [](const caf::error&) {});
  if (!offered) fail(Code::unavailable, "it closed the connection");
  return offered;
}

}  // namespace troupe
