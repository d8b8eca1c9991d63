#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "actors/step_collectives.hpp"
#include "actors/step_waits.hpp"
#include "actors/step_work.hpp"
#include "messages/fail.hpp"
#include "messages/overloaded.hpp"
#include "messages/tripwire.hpp"

namespace troupe {
namespace {

/// Supervises one call at a time. Every way for a call to fail is this actor's exit, with the cause
/// as its reason. After a success it goes back to its session's pool.
class Step final : public State<StepActor> {
 public:
  static constexpr const char* name = "troupe.step";

  Step(Self self, ServicesPtr services, SessionActor session, DeviceActors devices)
      : State(self, std::move(services)),
        session_(std::move(session)),
        devices_(std::move(devices)) {}

  Behavior behavior() {
    return {
        [this](Supervise& order) { begin(std::move(order.call), order.has_turn); },
        [this](const TakeTurn& turn) {
          if (!is_current(turn.call)) return;
          waits_.end(StepWaits::whole_call);
          bind();
        },
        [this](const Bound& bound) {
          if (is_current(bound.call)) start_parts();
        },
        [this](const RunStopped& stopped) {
          if (is_current(stopped.call)) serve(stopped.part);
        },
        [this](const Commit& commit) {
          if (is_current(commit.call)) succeed();
        },
        [this](Supply& supply) {
          if (is_current(supply.call)) resume(supply.part, std::move(supply.value));
        },
        [this](const Cancel& cancel) {
          if (is_current(cancel.call)) quit(cancel.reason);
        },
        [this](const Wake& wake) {
          silence(wake);
          if (work_) check_deadline();
        },
    };
  }

 private:
  using Cause = StepWaits::Cause;

  bool is_current(CallId id) const { return work_ && call_.id == id; }
  Waiter waiter(int part) const { return {handle(), call_.id, part}; }

  void begin(Call call, bool has_turn) {
    call_ = std::move(call);
    if (!call_.runner) call_.runner = services().compute;
    work_ = std::make_shared<StepWork>(call_);
    if (call_.stop.stop_requested()) return quit(stopped_status());
    stop_callback_ = cancel_on(call_.stop, call_.id);
    if (!check_deadline()) return;
    if (has_turn) return bind();
    waits_.begin(StepWaits::whole_call, {Cause::turn, now()});
  }

  /// False if the step has quit.
  bool check_deadline() {
    if (now() < call_.deadline) {
      set_alarm(call_.deadline);
      return true;
    }
    std::string message = fmt::format("'{}' did not finish in time", call_.function->name());
    if (const std::string cause = stall_reason_ ? stall_reason_->get() : ""; !cause.empty()) {
      message += ": " + cause;
    } else if (!announcements_.empty()) {
      message += ": the GPU has yet to finish its kernels";
    }
    quit({Code::deadline_exceeded, message});
    return false;
  }

  /// A task that computes, and then sends `done` or the failure to this step.
  template <class Compute, class Done>
  auto task(Compute compute, Done done) const {
    return [=, courier = courier(), step = handle(), work = work_](
               Grant grant = {}, bool is_single_threaded = false) {
      Status status = attempt([&] { compute(*work, grant, is_single_threaded); });
      grant.reset();
      if (status.ok()) {
        courier.send(step, done);
      } else {
        courier.send(step, Cancel{done.call, std::move(status)});
      }
    };
  }

  void bind() {
    if (work_->try_bind()) return start_parts();
    call_.runner->post(task([](StepWork& work, Grant&, bool) { work.bind(); }, Bound{call_.id}));
  }

  void start_parts() {
    unfinished_ = work_->parts();

    for (int part = 0; part < work_->parts(); ++part) request_run(part);
  }

  void request_run(int part) {
    const Plan& plan = work_->run(part).plan();
    const DeviceActor& device = devices_.at(plan.device.get());
    if (const Tripwire* failure = plan.device->failure()) {
      if (failure->has_tripped()) return quit(failure->reason());
      depend_on(device.address());
    }
    const bool has_caller = call_.runner != services().compute;
    const auto run = [part, has_caller](StepWork& work, Grant& grant, bool is_single_threaded) {
      work.advance(part, is_single_threaded);
      grant.reset();
      work.settle(part, has_caller);
    };
    send(device, RequestRun{plan.threads, call_.runner, task(run, RunStopped{call_.id, part})});
  }

  /// Makes the call fail if `actor` exits before it is over.
  void depend_on(const caf::actor_addr& actor) {
    if (std::ranges::count(needed_, actor) > 0) return;
    self_->monitor(needed_.emplace_back(actor));
  }

  void await_accelerator(int part, const DeviceEvent& event) {
    waits_.begin(part, {Cause::accelerator, now()});
    // Dropping a callback waits for it, so it must not be lent to a handler.
    announcements_.try_emplace(part, event.completion_token(), [waiter = waiter(part)] {
      Courier(false).send(waiter.step, Supply{waiter.call, waiter.part});
    });
  }

  void serve(int part) {
    if (const DeviceEvent* event = work_->awaited(part)) return await_accelerator(part, *event);
    std::visit(
        Overloaded{
            [&](PlanExecution::Paused) { request_run(part); },
            [&](PlanExecution::Transfer& transfer) { start_transfer(part, std::move(transfer)); },
            [&](PlanExecution::Collectives& bucket) { enter_collectives(part, std::move(bucket)); },
            [&](const PlanExecution::Finished&) { --unfinished_; },
        },
        work_->stop(part));
    if (unfinished_ > 0) return;
    if (!call_.agree) return succeed();
    call_.deadline += commit_grace;
    waits_.begin(StepWaits::whole_call, {Cause::commit, now()});
    call_.agree(
        [courier = courier(), step = handle(), id = call_.id] { courier.send(step, Commit{id}); });
  }

  void start_transfer(int part, PlanExecution::Transfer transfer) {
    const RendezvousActor& rendezvous = rendezvous_for(transfer.scope);
    if (transfer.value) {
      return send(rendezvous,
                  Post{std::move(transfer.key), std::move(*transfer.value), waiter(part)});
    }
    waits_.begin(part, {Cause::value, now(), transfer.key, transfer.scope});
    send(rendezvous, Collect{std::move(transfer.key), waiter(part)});
  }

  const RendezvousActor& rendezvous_for(RendezvousScope scope) {
    const auto& shared = scope == RendezvousScope::cross_task ? call_.joint : call_.rendezvous;
    if (scope == RendezvousScope::local || !shared) return own_rendezvous();
    const RendezvousActor& actor = shared->owned->actor;
    if (std::ranges::count(shared_rendezvous_, actor) == 0) {
      depend_on(shared_rendezvous_.emplace_back(actor).address());
    }
    return actor;
  }

  const RendezvousActor& own_rendezvous() {
    if (!own_rendezvous_)
      own_rendezvous_ = adopt(spawn_rendezvous(self_->system(), shared_services()));
    return own_rendezvous_;
  }

  void enter_collectives(int part, PlanExecution::Collectives bucket) {
    if (!stall_reason_) stall_reason_ = std::make_shared<StallReason>();
    const std::shared_ptr<Pledge> awaited = bucket.awaited;
    // The call's own thread may be about to compute.
    const CollectiveContext context{waiter(part),
                                    courier(),
                                    now(),
                                    call_.deadline,
                                    awaited ? call_.runner : services().compute,
                                    stall_reason_,
                                    call_.budget,
                                    call_.collector,
                                    work_->run(part).plan().device.get()};
    for (StartCollectives& enter : start_messages_for(std::move(bucket), context))
      send(session_, std::move(enter));
    if (!awaited) return request_run(part);
    waits_.begin(part, {Cause::collective, context.now});
    awaited->take([courier = courier(), waiter = context.waiter](Tensor result) {
      courier.send(waiter.step, Supply{waiter.call, waiter.part, std::move(result)});
    });
  }

  void resume(int part, Tensor value) {
    if (const auto wait = waits_.end(part); wait && wait->cause == Cause::value) {
      work_->record(part, {wait->key, wait->scope, value}, Activity::Kind::receive, wait->since);
    }
    if (announcements_.erase(part) > 0) {
      const auto settle = [part](StepWork& work, Grant&, bool) { work.settle(part, false); };
      return call_.runner->post(task(settle, RunStopped{call_.id, part}));
    }
    work_->run(part).supply(std::move(value));
    request_run(part);
  }

  // Committing here, and nowhere else, is what keeps a cancelled call from changing anything.
  void succeed() {
    Outcome outcome = std::exchange(work_, {})->commit();
    services().journal->steps.fetch_add(1, std::memory_order_relaxed);
    waits_.end(StepWaits::whole_call);
    stop_callback_.reset();
    stall_reason_.reset();
    if (own_rendezvous_)
      end_actor(std::exchange(own_rendezvous_, {}), {Code::cancelled, "the call is over"});
    stop_depending();
    shared_rendezvous_.clear();
    send(session_, StepIdle{call_.id});
    const ReplyPtr reply = std::exchange(call_, {}).reply;
    reply->deliver(std::move(outcome));
  }

  void stop_depending() {
    for (const caf::actor_addr& actor : needed_) self_->demonitor(actor);
    needed_.clear();
  }

  Condition condition() const override {
    if (!work_) return {.state = "idle", .is_spare = true};
    return {
        fmt::format("{} '{}'", waits_.empty() ? "running" : "waiting in", call_.function->name())};
  }

  void testify(const CensusPtr& census) override {
    if (!work_) return;
    for (NodeReport::Wait& wait : waits_.describe(call_.function->name(), now())) {
      census->add_wait(id(), std::move(wait));
    }
  }

  bool obey(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::cancel) return false;
    if (!work_) fail(Code::failed_precondition, "step {} has no call", id());
    quit(stopped_status());
    return true;
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if ((own_rendezvous_ && source == own_rendezvous_.address()) ||
        std::ranges::count(needed_, source) > 0) {
      quit(reason);
    }
  }

  void on_exit(const Status& reason) override {
    if (work_) {
      work_->cancel();
      ++services().journal->failed_steps;
    }
    stop_depending();
    // Before the reply, lest the caller's next send go to this step.
    for (const RendezvousActor& shared : shared_rendezvous_) {
      courier().send(shared, Withdraw{handle()});
    }
    if (call_.reply) call_.reply->deliver({reason});
  }

  SessionActor session_;
  DeviceActors devices_;
  Call call_;
  /// Null while the step is idle.
  std::shared_ptr<StepWork> work_;
  int unfinished_ = 0;
  StepWaits waits_;
  std::unique_ptr<StopCallback> stop_callback_;
  /// Each is set once the call has used it.
  RendezvousActor own_rendezvous_;
  std::vector<RendezvousActor> shared_rendezvous_;
  /// The shared rendezvous and accelerators that the call has used.
  std::vector<caf::actor_addr> needed_;
  /// By part, for those that wait for an accelerator. Each sends a Supply without a value.
  std::map<int, StopCallback> announcements_;
  /// Set once the call has started a collective.
  std::shared_ptr<StallReason> stall_reason_;
};

}  // namespace

StepActor spawn_step(caf::local_actor& parent, ServicesPtr services, SessionActor session,
                     DeviceActors devices) {
  return parent.spawn<Hosted<Step>>(std::move(services), std::move(session), std::move(devices));
}

}  // namespace troupe
