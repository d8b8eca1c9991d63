#include "actors/system_config.hpp"

#include <unistd.h>

#include "messages/protocols/wire_types.hpp"
#include "messages/random_token.hpp"
//
#include <caf/io/middleman.hpp>

namespace troupe {

namespace {

/// CAF makes a node's id from its MAC addresses and its process id, which containers repeat. Peers
/// would take such a node for one that they know already.
class RandomNodeId final : public caf::actor_system::module {
 public:
  explicit RandomNodeId(caf::actor_system& system) : system_(&system) {}

  // Modules are set up in the order of their ids, and all before any starts. So this comes after
  // the middleman has chosen the id, and before anything has read it.
  id_t id() const override { return network_manager; }
  void init(caf::actor_system_config& /*config*/) override {
    caf::node_id::default_data::host_id_type host{};
    for (std::uint8_t& byte : host) byte = static_cast<std::uint8_t>(random_token());
    const_cast<caf::node_id&>(system_->node()) = caf::make_node_id(getpid(), host);
  }

  void start() override {}
  void stop() override {}
  void* subtype_ptr() override { return this; }

 private:
  caf::actor_system* system_;
};

}  // namespace

SystemConfig::SystemConfig() {
  add_message_types<caf::id_block::troupe>();
  load<caf::io::middleman>();
  module_factories.emplace_back(
      [](caf::actor_system& system) { return std::make_unique<RandomNodeId>(system).release(); });
  // Work stealing polls, and sleeps for up to 10 ms. Handlers are short, so two threads are plenty.
  set("scheduler.policy", caf::atom("sharing"));
  set("scheduler.max-threads", 2);
  // Control messages are small: the I/O thread decodes them faster than it could hand them over.
  set("middleman.workers", 0);
  set("logger.verbosity", caf::atom("quiet"));
}

}  // namespace troupe
