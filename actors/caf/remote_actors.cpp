#include "actors/caf/remote_actors.hpp"
//
#include <caf/event_based_actor.hpp>
#include <caf/io/basp_broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/send.hpp>

namespace troupe {
namespace {

using Interface = std::set<std::string>;
using ActorPromise = Promise<caf::strong_actor_ptr>;

// CAF registers a published actor under a port, which a socket of ours does not have.
constexpr std::uint16_t nominal_port = 1;

class ClusterBroker final : public caf::io::basp_broker {
 public:
  using basp_broker::basp_broker;

  /// The transport has heartbeats of its own and keeps them from CAF, so an application's settings
  /// for CAF's heartbeats must not time these connections out.
  caf::behavior make_behavior() override {
    const caf::message_handler ignore_ticks{
        [](caf::tick_atom, caf::actor_clock::time_point, caf::timespan, caf::timespan) {}};
    return ignore_ticks.or_else(basp_broker::make_behavior());
  }

  // CAF would start an actor for remote spawning for each node that it meets, and never free it.
  void learned_new_node_directly(const caf::node_id& /*node*/, bool /*was_indirect*/) override {}
  void learned_new_node_indirectly(const caf::node_id& /*node*/) override {}
};

/// An actor that ends when the broker has responded.
void await_handshake(caf::event_based_actor* self, int socket, const ActorPromise& offered) {
  const Status closed{Code::unavailable, "it closed the connection"};
  self->request(cluster_broker(self->home_system()), caf::infinite, caf::connect_atom_v,
                self->home_system().middleman().backend().new_scribe(socket), nominal_port)
      .then(
          [=](const caf::node_id&, const caf::strong_actor_ptr& actor, const Interface&) {
            if (actor) offered.set_value(actor);
            offered.set_status(closed);
          },
          [=](const caf::error&) { offered.set_status(closed); });
}

}  // namespace

caf::actor cluster_broker(caf::actor_system& system) {
  return system.middleman().named_broker<ClusterBroker>(caf::atom("troupe"));
}

void publish_on_socket(caf::actor_system& system, int socket, const caf::strong_actor_ptr& actor) {
  caf::anon_send(cluster_broker(system), caf::publish_atom_v,
                 system.middleman().backend().new_scribe(socket), nominal_port, actor, Interface());
}

Future<caf::strong_actor_ptr> connect_to_actor(caf::actor_system& system, Transport& transport,
                                               const Address& address,
                                               std::function<void(Status)> lost) {
  const auto offered = ActorPromise::make();
  transport.connect_actors(address, {[&system, offered](int socket) {
                                       // Hidden, so that a silent peer does not delay a shutdown.
                                       system.spawn<caf::hidden>(await_handshake, socket, offered);
                                       release_logger();
                                     },
                                     [offered, lost = std::move(lost)](const Status& reason) {
                                       offered.set_status(reason);
                                       if (lost) lost(reason);
                                     }});
  return offered.future();
}

void release_logger() {
  caf::logger::set_current_actor_system(nullptr);
}

}  // namespace troupe
