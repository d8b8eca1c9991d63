#include <set>

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// The root of a process's actors. It owns the devices and the sessions.
class Node final : public State<NodeActor> {
 public:
  static constexpr const char* name = "troupe.node";
  static constexpr std::size_t max_remote_sessions = 256;

  Node(Self self, ServicesPtr services, DeviceActors devices)
      : State(self, std::move(services)), devices_(std::move(devices)) {}

  Behavior behavior() {
    for (const auto& [device, actor] : devices_) adopt(actor);
    return {
        [this](const OpenRemoteSession& request) { admit(request); },
        [this](const Adopt& request) { adopt(request); },
    };
  }

 private:
  void admit(const OpenRemoteSession& request) {
    if (!request.client) return;
    if (!services().admission->is_open())
      return send(request.client, Refused{0, Admission::refusal()});
    if (remote_sessions_.size() >= max_remote_sessions) {
      const std::string full = fmt::format("it has {} sessions already", max_remote_sessions);
      return send(request.client, Refused{0, {Code::resource_exhausted, full}});
    }
    const auto session =
        spawn_session(self_->system(), shared_services(), devices_, request.client);
    remote_sessions_.insert(adopt(session).address());
    services().log("session_opened", std::to_string(session.id()), "");
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (const auto& [device, actor] : devices_) {
      if (actor.address() == source) return quit(reason);
    }
    if (remote_sessions_.erase(source) == 0) return;
    services().log("session_closed", std::to_string(source.id()), reason.message);
  }

  DeviceActors devices_;
  std::set<caf::actor_addr> remote_sessions_;
};

}  // namespace

LocalNode spawn_node(caf::actor_system& system, const ServicesPtr& services) {
  DeviceActors devices;
  for (const DevicePtr& device : services->devices) {
    // All CPU devices are the same cores, and so share one budget.
    devices[device.get()] = device->is_host() && device != services->devices.front()
                                ? devices.at(services->devices.front().get())
                                : spawn_device(system, services, device->threads());
  }
  return {system.spawn<Hosted<Node>>(services, devices), devices};
}

}  // namespace troupe
