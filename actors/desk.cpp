#include "actors/actor.hpp"
#include "actors/session_parts.hpp"
#include "actors/worker.hpp"
#include "messages/fail.hpp"
#include "messages/random_token.hpp"

namespace troupe {
namespace {

/// Stands for a client in another process. That client's session and worker last as long as it
/// does: until the client goes, its link breaks or its lease runs out.
class Desk final : public State<DeskActor> {
 public:
  static constexpr const char* name = "troupe.desk";

  Desk(Self self, ServicesPtr services, DeviceActors devices, OpenRemoteSession request)
      : State(self, std::move(services)),
        devices_(std::move(devices)),
        client_(std::move(request.client)),
        terms_(std::move(request.terms)) {}

  Behavior behavior() {
    open();
    return {
        [this](const Recall& recall) {
          if (worker_->recall(recall.order, recall.packet)) return;
          send(client_, Refused{recall.order, stopped_status()});
        },
        [this](Renew) { heard_at_ = now(); },
        [this](const LinkLost& lost) { lose_client(lost.reason); },
        [this](const Wake& wake) {
          silence(wake);
          check_lease();
        },
    };
  }

 private:
  void open() {
    self_->monitor(client_);
    session_ = adopt(spawn_session(self_->system(), shared_services(), devices_));
    worker_ =
        services().hire({terms_, std::make_shared<SessionHandle>(SessionHandle::Parts{
                                     self_->system(), shared_services(), devices_, session_})});
    const std::uint64_t token = random_token();
    worker_->open(token, [desk = handle()](Status reason) {
      Courier(false).send(desk, LinkLost{std::move(reason)});
    });

    SessionOpened opened{session_, handle(), {}, services().advertised, token};
    if (opened.advertised.port == 0) opened.advertised.port = services().transport->port();
    for (const DevicePtr& device : services().devices) {
      const DeviceName& own = device->name();
      opened.devices.push_back({own.type.value(), own.index.value(), device->incarnation()});
    }
    send(client_, std::move(opened));
    heard_at_ = now();
    check_lease();
  }

  void check_lease() {
    if (terms_.lease_ns <= 0) return;
    if (worker_->take_sign_of_life()) heard_at_ = now();
    const std::chrono::nanoseconds lease(terms_.lease_ns);
    if (now() - heard_at_ >= lease) return quit({Code::aborted, "the session's lease has run out"});
    set_alarm(now() + lease / 4);
  }

  void lose_client(const Status& reason) {
    quit({Code::cancelled, "the client is gone: " + reason.message});
  }

  Condition condition() const override {
    return {fmt::format("{} of client {}", terms_.task, terms_.context)};
  }

  void testify(const CensusPtr& census) override {
    census->edit([&](NodeReport& report) { report.session_bytes += worker_->bytes_held(); });
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (source == client_.address()) return lose_client(reason);
    quit(reason);
  }

  void on_exit(const Status& /*reason*/) override {
    if (worker_) worker_->close();
  }

  DeviceActors devices_;
  Client client_;
  SessionTerms terms_;
  SessionActor session_;
  std::shared_ptr<Worker> worker_;
  Deadline heard_at_;
};

}  // namespace

DeskActor spawn_desk(caf::actor_system& system, ServicesPtr services, DeviceActors devices,
                     OpenRemoteSession request) {
  return system.spawn<Hosted<Desk>>(std::move(services), std::move(devices), std::move(request));
}

}  // namespace troupe
