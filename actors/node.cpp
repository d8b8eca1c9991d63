#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// The root of a process's actors. It owns the devices and opens sessions.
class Node final : public State<NodeActor> {
 public:
  static constexpr const char* name = "troupe.node";
  static constexpr int max_sessions = 256;

  using State::State;

  Behavior behavior() {
    for (const DevicePtr& device : services().devices) {
      devices_[device.get()] = adopt(spawn_device(*self_, shared_services(), device->threads()));
    }
    return {
        [this](const OpenRemoteSession& request) { admit(request); },
        [this](const OpenSession& request) { open(request); },
    };
  }

 private:
  void admit(const OpenRemoteSession& request) {
    if (request.version != protocol_version) {
      send(request.client,
           Refused{0,
                   {Code::failed_precondition, fmt::format("it speaks protocol {}, not {}",
                                                           protocol_version, request.version)}});
    } else if (sessions_ >= max_sessions) {
      send(request.client, Refused{0,
                                   {Code::resource_exhausted,
                                    fmt::format("it has {} sessions already", sessions_)}});
    } else if (request.client) {
      open(request);
    }
  }

  void open(SessionOwner owner) {
    adopt(spawn_session(*self_, shared_services(), devices_, std::move(owner)));
    ++sessions_;
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (const auto& [device, actor] : devices_) {
      if (actor.address() == source) return quit(reason);
    }
    --sessions_;
  }

  DeviceActors devices_;
  int sessions_ = 0;
};

}  // namespace

NodeActor spawn_node(caf::actor_system& system, ServicesPtr services) {
  return system.spawn<Hosted<Node>>(std::move(services));
}

}  // namespace troupe
