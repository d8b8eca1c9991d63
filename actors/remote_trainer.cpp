#include "actors/support/actor.hpp"
#include "actors/support/spawn.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// The coordinator's end of one connection to a trainer. It opens the link, whose packets go
/// straight to the coordinator, and exits when the trainer, its node or either connection is lost.
class RemoteTrainerState final : public ActorState<RemoteTrainerActor> {
 public:
  static constexpr const char* name = "troupe.remote_trainer";
  /// How long CAF may take to tell why the trainer has closed its link.
  static constexpr std::chrono::milliseconds reason_grace{20};

  RemoteTrainerState(Self self, WorkerEnvPtr env, JobCoordinatorActor coordinator,
                     TrainerTarget target)
      : ActorState(self, std::move(env)),
        coordinator_(std::move(coordinator)),
        target_(std::move(target)),
        due_(target_.deadline) {}

  Behavior behavior() {
    connect();
    set_alarm(due_);
    return {
        [this](const NodeConnected& connected) {
          if (!connected.status.ok()) return quit(connected.status);
          open(caf::actor_cast<RemoteNode>(connected.node));
        },
        [this](const TrainerOpened& opened) { connect_link(opened); },
        [this](const TrainerRefused& refused) {
          send(coordinator_, TrainerDeclined{target_.request.token, refused});
        },
        [this](const LinkLost& lost) {
          overdue_ = lost.reason;
          set_alarm(due_ = std::min(due_, now() + reason_grace));
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          if (due_ <= now()) return quit(overdue_);
          if (due_ != TimePoint::max()) set_alarm(due_);
        },
    };
  }

 private:
  std::function<void(Status)> on_loss() const {
    return [self = handle()](Status reason) { send_async(self, LinkLost{std::move(reason)}); };
  }

  void connect() {
    if (target_.local_node) return open(target_.local_node);
    const Future<caf::strong_actor_ptr> node = env().connect(target_.address, on_loss());
    node.then([self = handle(), node](const Status& status) {
      send_async(self, NodeConnected{status, node.take()});
    });
  }

  void open(const RemoteNode& node) {
    self_->monitor(node_ = node);
    OpenTrainer request = target_.request;
    request.client = handle();
    send(node, std::move(request));
  }

  void connect_link(const TrainerOpened& opened) {
    if (trainer_ || !opened.trainer) return;
    self_->monitor(trainer_ = opened.trainer);
    due_ = TimePoint::max();
    const std::uint64_t token = target_.request.token;
    Link::Events events{[coordinator = coordinator_, token](Packet packet) {
                          send_inline(coordinator, PacketArrived{std::move(packet), token});
                        },
                        on_loss()};
    LinkPtr link = target_.local_node
                       ? env().local_links->open(token, std::move(events))
                       : env().transport->connect(target_.address, token, std::move(events));
    send(coordinator_, TrainerConnected{token, std::move(link), opened});
  }

  Summary summary() const override {
    // A coordinator that looks for a lost worker fails to connect five times a second.
    if (!trainer_) return {.state = "connecting to " + target_.name, .is_idle = true};
    return {"for " + target_.name};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    if (trainer_ && !target_.local_node) report->add_peer(id(), to_string(target_.address));
  }

  void on_down(const caf::actor_addr& /*source*/, const Status& reason) override { quit(reason); }

  JobCoordinatorActor coordinator_;
  TrainerTarget target_;
  /// Monitoring does not keep the handles of another process's actors alive, so these do.
  RemoteNode node_;
  RemoteTrainer trainer_;
  /// When to give up, and why.
  TimePoint due_;
  Status overdue_{Code::deadline_exceeded, "it did not answer in time"};
};

}  // namespace

RemoteTrainerActor spawn_remote_trainer(const WorkerEnvPtr& env, JobCoordinatorActor coordinator,
                                        TrainerTarget target) {
  return spawn_actor<RemoteTrainerState>(env, std::move(coordinator), std::move(target));
}

}  // namespace troupe
