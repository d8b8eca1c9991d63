#include "actors/basp.hpp"
#include "actors/borrowed_threads.hpp"
#include "actors/host_parts.hpp"
#include "messages/process_limits.hpp"

namespace troupe {
namespace {

std::shared_ptr<ThreadPool> make_pool(const Host::Options& options) {
  if (options.submit) return std::make_shared<BorrowedThreads>(options.submit);
  // One for each run that the devices may grant, and one for building plans and merging chunks.
  int count = 1;
  for (const DevicePtr& device : options.devices) count += device->threads();
  return std::make_shared<ComputeThreads>(count);
}

std::shared_ptr<Transport> make_transport(const Host::Options& options) {
  if (options.system != nullptr) return nullptr;
  return make_tcp_transport(options.network);
}

void require_room_for(const Host::Options& options) {
  // What the links, an actor system of its own and the first compute thread take.
  constexpr int threads = 10;
  constexpr int descriptors = 16;
  require_threads(options.system != nullptr ? 1 : threads);
  if (options.system == nullptr) require_descriptors(descriptors);
}

}  // namespace

Host::Parts::Parts(const Options& options)
    : transport(make_transport(options)),
      compute(make_pool(options)),
      services(std::make_shared<const Services>(Services{.devices = options.devices,
                                                         .split = options.split,
                                                         .compute = compute,
                                                         .transport = transport.get(),
                                                         .advertised = options.advertised,
                                                         .log = options.network.log,
                                                         .hire = options.hire})),
      system(options.system != nullptr ? options.system : &own_system.emplace(config.emplace())),
      node(spawn_node(*system, services)) {}

// Other threads hold actors' handles, which must be gone before the actor system is. The
// application's own system is not waited for: this may be its only thread.
Host::Parts::~Parts() {
  end_actor(node.actor, {Code::cancelled, "it has shut down"});
  if (own_system) own_system->await_all_actors_done();
  compute->stop();
  transport.reset();
}

Host::Host(const Options& options)
    : parts_([&] {
        require_room_for(options);
        return std::make_unique<Parts>(options);
      }()),
      services_(parts_->services),
      borrowed_system_(options.system) {
  if (!options.network.listen) return;
  port_ = parts_->transport->port();
  parts_->transport->serve([&system = *parts_->system,
                            node = caf::actor_cast<caf::strong_actor_ptr>(parts_->node.actor)](
                               int socket) { serve_over(system, socket, node); });
}

Host::~Host() = default;

}  // namespace troupe
