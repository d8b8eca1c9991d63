#include "runtime/core/local_node.hpp"

#include "actors/caf/remote_actors.hpp"
#include "actors/support/actor.hpp"
#include "actors/worker/weight_cache.hpp"
#include "messages/support/cgroup_limits.hpp"
#include "messages/support/process_limits.hpp"
//
#include <caf/event_based_actor.hpp>

namespace troupe {
namespace {

std::shared_ptr<ThreadPool> make_pool(const Devices& devices) {
  // One thread for each run that the devices may grant, and one for compiling and for reductions.
  int count = 1;
  for (const DevicePtr& device : devices) count += device->threads();
  return std::make_shared<OwnThreadPool>(count);
}

/// Nobody can wait for the actors in an application's system, because that may have only one
/// thread. So the last of them drops the transport. It may do that on one of the transport's own
/// threads, which cannot be joined from there, and therefore leaves the job to a further actor.
std::shared_ptr<Transport> destroyed_by_actor(caf::actor_system& system,
                                              std::shared_ptr<Transport> transport) {
  Transport* pointer = transport.get();
  return {pointer, [&system, owner = std::move(transport)](Transport*) mutable {
            using Owner = std::shared_ptr<std::shared_ptr<Transport>>;
            system.spawn([](const Owner& last) { last->reset(); },
                         std::make_shared<std::shared_ptr<Transport>>(std::move(owner)));
            release_logger();
          }};
}

}  // namespace

LocalNode::LocalNode(const Options& options) {
  const bool makes_transport =
      !options.transport && (options.system == nullptr || has_networking(*options.system));
  // The transport, an actor system and the first compute thread need this many.
  constexpr int threads = 10;
  constexpr int descriptors = 16;
  if (makes_transport || !options.compute) require_threads(makes_transport ? threads : 1);
  if (makes_transport) require_descriptors(descriptors);

  std::shared_ptr<Transport> transport =
      makes_transport ? make_tcp_transport(options.network) : options.transport;
  compute_ = options.compute ? options.compute : make_pool(options.devices);
  caf::actor_system& system =
      options.system != nullptr ? *options.system : own_system_.emplace(config_.emplace());
  if (makes_transport && !own_system_) transport = destroyed_by_actor(system, std::move(transport));
  const auto env = std::make_shared<WorkerEnv>(WorkerEnv{.system = &system,
                                                         .devices = options.devices,
                                                         .cpu_budget = options.cpu_budget,
                                                         .compute = compute_,
                                                         .transport = transport,
                                                         .connect = options.connect,
                                                         .advertised = options.advertised,
                                                         .log = options.network.log});
  if (makes_transport) {
    env->connect = [&system, &links = *transport](const Address& address, auto lost) {
      return connect_to_actor(system, links, address, std::move(lost));
    };
  }
  if (options.network.listen) {
    env->require_network();
    env->session_memory = options.session_memory > 0 ? options.session_memory : usable_memory() / 2;
    env->weights = std::make_shared<WeightCache>(options.weight_cache);
  }
  env_ = env;
  actor_ = spawn_node(env);
  if (options.awaits_worker) send_inline(actor_, HostTrainer{});
  if (!options.network.listen) return;
  transport->serve([&system, node = caf::actor_cast<caf::strong_actor_ptr>(actor_)](int socket) {
    publish_on_socket(system, socket, node);
  });
}

// The transport's threads hold actors' handles, so it goes with `env_`, before the actor system.
LocalNode::~LocalNode() {
  end_actor(actor_, {Code::cancelled, "it has shut down"});
  if (own_system_) own_system_->await_all_actors_done();
  compute_->stop();
}

}  // namespace troupe
