#pragma once

#include <map>

#include "actors/introspection/node_stats.hpp"
#include "actors/links/link.hpp"
#include "actors/links/local_links.hpp"
#include "actors/support/drain_gate.hpp"
#include "devices/plan/partition/placer.hpp"
#include "messages/protocols/device.hpp"
#include "messages/support/log.hpp"

namespace troupe {

class WeightCache;

/// What all actors of one node share, as in TensorFlow's class of this name. They are given these
/// things instead of making them, so that a simulation can give them its own.
struct WorkerEnv {
  /// Connects to the actor that another process offers, as `connect_to_actor` does.
  using Connector =
      std::function<Future<caf::strong_actor_ptr>(const Address&, std::function<void(Status)>)>;

  Placement placement(const DeviceName& device) const {
    return {find_device(devices, device), devices};
  }
  /// Throws FailedPrecondition if the node cannot reach other processes.
  void require_network() const {
    if (transport) return;
    throw Error(Code::failed_precondition,
                "to reach other processes, pass the actor system's configuration to "
                "troupe::configure before the system is made");
  }

  caf::strong_actor_ptr connect_and_wait(const Address& address, TimePoint deadline) const {
    require_network();
    const Future<caf::strong_actor_ptr> actor = connect(address, {});
    throw_if_failed(wait_for(actor, {deadline}));
    return actor.take();
  }

  /// Its scheduler runs the actors, and its clock keeps their deadlines.
  caf::actor_system* system = nullptr;
  Devices devices;
  /// The threads that all runs on a CPU may keep busy together, if that is more than one run may.
  int cpu_budget = 0;
  /// Filled by `spawn_node`.
  std::map<const Device*, DeviceActor> device_actors;
  std::shared_ptr<Runner> compute;
  std::shared_ptr<Transport> transport;
  std::shared_ptr<LocalLinks> local_links = std::make_shared<LocalLinks>();
  Connector connect;
  /// Where other nodes connect to this one. Without a host, they use the client's address for it.
  Address advertised;
  Log log;
  /// The host memory that one client's session may hold.
  std::size_t session_memory = 0;
  std::shared_ptr<WeightCache> weights;
  std::shared_ptr<DrainGate> drain_gate = std::make_shared<DrainGate>();
  std::shared_ptr<NodeStats> stats = std::make_shared<NodeStats>();
};

using WorkerEnvPtr = std::shared_ptr<const WorkerEnv>;

}  // namespace troupe
