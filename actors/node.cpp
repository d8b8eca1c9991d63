#include <unistd.h>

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
        [this](const Survey& survey) { begin(survey); },
    };
  }

 private:
  struct Guest {
    SessionTerms terms;
    DeskActor desk;
  };

  static std::string session_name(const SessionTerms& terms) {
    return fmt::format("eager_{} {}", terms.context, terms.task);
  }

  void admit(const OpenRemoteSession& request) {
    if (!request.client) return;
    const SessionTerms& terms = request.terms;
    if (const Status refusal = attempt([&] { make_room(terms); }); !refusal.ok()) {
      return send(request.client, Refused{0, refusal});
    }
    guests_.push_back(
        {terms, adopt(spawn_desk(self_->system(), shared_services(), devices_, request))});
    services().log("session_opened", session_name(terms), "");
  }

  void make_room(const SessionTerms& terms) {
    if (!services().admission->is_open()) throw Error(Admission::refusal());
    require(terms.context != 0, "0 is not the id of a context");
    if (guests_.size() >= max_remote_sessions) {
      fail(Code::resource_exhausted, "it has {} sessions already", max_remote_sessions);
    }
    for (const Guest& guest : guests_) {
      if (guest.terms.context != terms.context || guest.terms.task != terms.task) continue;
      require(guest.terms.generation < terms.generation, "it has the session {} already",
              session_name(terms));
      end_actor(guest.desk, {Code::aborted, "its client has opened it again"});
    }
  }

  void begin(const Survey& survey) {
    if (!survey.onlooker) return;
    const auto answer = [onlooker = survey.onlooker](Status status, NodeReport report) {
      Courier(false).send(onlooker, Findings{std::move(status), std::move(report)});
    };
    take({std::make_shared<Census>(survey.actor, survey.message, answer)});
  }

  Condition condition() const override {
    return {fmt::format("pid {}, {}", getpid(),
                        services().admission->is_open() ? "running" : "draining")};
  }

  void testify(const CensusPtr& census) override {
    const Journal& journal = *services().journal;
    const Traffic traffic =
        services().transport != nullptr ? services().transport->traffic() : Traffic();
    census->edit([&](NodeReport& report) {
      report.exits = journal.exits(now());
      report.devices = failed_devices_;
      report.totals = {journal.steps, journal.failed_steps, journal.collectives, traffic.sent,
                       traffic.received};
      report.sessions = guests_.size();
      report.uptime = now() - started_;
      report.is_draining = !services().admission->is_open();
    });
  }

  void on_exit(const Status& reason) override {
    // Its host ends it with Cancelled.
    if (reason.code != Code::cancelled) services().log("ended", "", reason.message);
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    for (const auto& [device, actor] : devices_) {
      if (actor.address() != source) continue;
      // Sessions can go on without an accelerator, and its steps hear of this themselves.
      if (device->is_host()) return quit(reason);
      failed_devices_.push_back({.name = short_name(*device), .failure = reason});
      return services().log("device_failed", device->full_name(), reason.message);
    }
    const auto guest = std::ranges::find_if(
        guests_, [&](const Guest& each) { return each.desk.address() == source; });
    if (guest == guests_.end()) return;
    services().log("session_closed", session_name(guest->terms), reason.message);
    guests_.erase(guest);
  }

  DeviceActors devices_;
  std::vector<Guest> guests_;
  std::vector<NodeReport::Device> failed_devices_;
  Deadline started_ = now();
};

}  // namespace

LocalNode spawn_node(caf::actor_system& system, const ServicesPtr& services) {
  DeviceActors devices;
  for (const DevicePtr& device : services->devices) {
    // All CPU devices are the same cores, and so share one budget.
    devices[device.get()] = device->is_host() && device != services->devices.front()
                                ? devices.at(services->devices.front().get())
                                : spawn_device(system, services, *device);
  }
  return {system.spawn<Hosted<Node>>(services, devices), devices};
}

}  // namespace troupe
