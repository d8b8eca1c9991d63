#include "actors/caf/system_config.hpp"

#include <unistd.h>

#include "actors/caf/remote_actors.hpp"
#include "messages/protocols/wire_types.hpp"
#include "messages/support/random_token.hpp"
//
#include <caf/actor_system.hpp>
#include <caf/io/middleman.hpp>

namespace troupe {
namespace {

class NetworkModule final : public caf::actor_system::module {
 public:
  explicit NetworkModule(caf::actor_system& system) : system_(&system) {}

  // Modules are set up in the order of their ids, and all before any starts. So this comes after
  // the middleman has chosen the node's id, and before anything has read it.
  id_t id() const override { return network_manager; }

  /// CAF makes a node's id from its MAC addresses and its process id, which containers repeat.
  /// Peers would take such a node for one that they know already, so it gets a random id.
  void init(caf::actor_system_config& /*config*/) override {
    caf::node_id::default_data::host_id_type host{};
    for (std::uint8_t& byte : host) byte = static_cast<std::uint8_t>(random_token());
    const_cast<caf::node_id&>(system_->node()) = caf::make_node_id(getpid(), host);
  }

  /// CAF's table of brokers has no lock, so the broker is made before other threads ask for it.
  void start() override { cluster_broker(*system_); }
  void stop() override {}
  void* subtype_ptr() override { return this; }

 private:
  caf::actor_system* system_;
};

}  // namespace

void add_networking(caf::actor_system_config& config) {
  config.add_message_types<caf::id_block::troupe>();
  // A later module replaces an earlier one, so an application's own middleman wins.
  auto& factories = config.module_factories;
  config.load<caf::io::middleman>();
  std::rotate(factories.begin(), factories.end() - 1, factories.end());
  factories.emplace_back(
      [](caf::actor_system& system) { return std::make_unique<NetworkModule>(system).release(); });
}

bool has_networking(const caf::actor_system& system) {
  return system.config().type_names_by_rtti.contains(typeid(OpenSession));
}

SystemConfig::SystemConfig() {
  add_networking(*this);
  // Work stealing polls, and sleeps for up to 10 ms. Handlers are short, so two threads are plenty.
  set("scheduler.policy", caf::atom("sharing"));
  set("scheduler.max-threads", 2);
  // Control messages are small: the I/O thread decodes them faster than it could hand them over.
  set("middleman.workers", 0);
  set("logger.verbosity", caf::atom("quiet"));
}

}  // namespace troupe
