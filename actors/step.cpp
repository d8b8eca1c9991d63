#include "actors/calls/session_handle.hpp"
#include "actors/calls/step_collectives.hpp"
#include "actors/calls/step_execution.hpp"
#include "actors/calls/step_waits.hpp"
#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"
#include "messages/support/overloaded.hpp"

namespace troupe {
namespace {

/// Supervises one call at a time in this process. Every way for a call to fail is this actor's
/// exit, with the cause as its reason. After a success it goes back to its session's pool.
class Step final : public ActorState<StepActor> {
 public:
  static constexpr const char* name = "troupe.step";

  Step(Self self, WorkerEnvPtr env, SessionActor session)
      : ActorState(self, std::move(env)), session_(std::move(session)) {}

  Behavior behavior() {
    return {
        [this](RunCall& request) { begin(std::move(request.call), request.has_locks); },
        [this](const PartitionYielded& yielded) {
          if (is_current(yielded.call)) handle_yield(yielded.partition);
        },
        [this](ValueReady& ready) {
          if (is_current(ready.call)) resume(ready.partition, std::move(ready.value));
        },
        [this](const LocksGranted& granted) {
          if (!is_current(granted.call)) return;
          waits_.end(StepWaits::whole_call);
          bind();
        },
        [this](const Compiled& compiled) {
          if (is_current(compiled.call)) start_partitions();
        },
        [this](const DependOn& dependency) {
          if (is_current(dependency.call)) depend_on(dependency.actor.address());
        },
        [this](const Commit& commit) {
          if (is_current(commit.call) && has_voted_) succeed();
        },
        [this](const Cancel& cancel) {
          if (is_current(cancel.call)) quit(cancel.reason);
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          if (execution_ && !has_voted_) check_deadline();
        },
    };
  }

 private:
  using Cause = StepWaits::Cause;

  const CallContext& context() const { return call_.context; }
  bool is_current(CallId id) const { return execution_ && context().id == id; }
  Waiter waiter(int partition) const { return {handle(), context().id, partition}; }

  void begin(LocalCall call, bool has_locks) {
    call_ = std::move(call);
    if (!context().runner) call_.context.runner = env().compute;
    execution_ = std::make_shared<StepExecution>(call_);
    if (context().stop.stop_requested()) return quit(stopped_status());
    on_stop_ = cancel_on(context().stop, handle(), context().id);
    if (context().parent) depend_on(context().parent.address());
    if (!check_deadline()) return;
    if (has_locks) return bind();
    waits_.begin(StepWaits::whole_call, {Cause::write_lock, now()});
  }

  /// Returns false if the step has quit.
  bool check_deadline() {
    if (now() < context().deadline) {
      set_alarm(context().deadline);
      return true;
    }
    std::string message = fmt::format("'{}' did not finish in time", call_.function->name());
    if (const std::string cause = stall_reason_ ? stall_reason_->get() : ""; !cause.empty()) {
      message += ": " + cause;
    } else if (waits_.has(Cause::accelerator)) {
      message += ": the GPU has yet to finish its kernels";
    }
    quit({Code::deadline_exceeded, message});
    return false;
  }

  /// A task that computes, and then sends this step `done`, or else Cancel with the failure.
  template <class Compute, class Done>
  auto task(Compute compute, Done done) const {
    return [=, step = handle(), execution = execution_](Grant grant = {},
                                                        bool is_single_threaded = false) {
      Status status = catch_status([&] { compute(*execution, grant, is_single_threaded); });
      grant.reset();
      if (!status.ok()) return send_inline(step, Cancel{done.call, std::move(status)});
      send_inline(step, Done(done));
    };
  }

  void bind() {
    if (execution_->try_bind()) return start_partitions();
    const auto compile = [](StepExecution& execution, Grant&, bool) { execution.bind(); };
    context().runner->post(task(compile, Compiled{context().id}));
  }

  void start_partitions() {
    unfinished_ = execution_->partitions();
    for (int partition = 0; partition < execution_->partitions(); ++partition)
      request_run(partition);
  }

  void request_run(int partition) {
    const Plan& plan = execution_->execution(partition).plan();
    const DeviceActor& device = env().device_actors.at(plan.device.get());
    if (const Future<>* failure = plan.device->failure()) {
      if (failure->is_ready()) return quit(failure->status());
      depend_on(device.address());
    }
    const auto run = [partition, has_caller = context().runner != env().compute](
                         StepExecution& execution, Grant& grant, bool is_single_threaded) {
      execution.advance(partition, is_single_threaded);
      grant.reset();
      execution.sync_device(partition, has_caller);
    };
    send(device,
         RequestRun{plan.threads, context().runner,
                    task(run, PartitionYielded{context().id, partition}), call_.result.future()});
  }

  /// Makes the call fail if `actor` exits before it is over.
  void depend_on(const caf::actor_addr& actor) {
    if (std::ranges::count(dependencies_, actor) > 0) return;
    self_->monitor(dependencies_.emplace_back(actor));
  }

  void handle_yield(int partition) {
    if (const DeviceEvent* event = execution_->pending_event(partition)) {
      waits_.begin(partition, {Cause::accelerator, now()});
      // The thread that watches the GPU must not be held up by handlers.
      return event->completion().then([waiter = waiter(partition)](const Status&) {
        send_async(waiter.step, ValueReady{waiter.call, waiter.partition});
      });
    }
    std::visit(Overloaded{
                   [&](PlanExecution::Paused) { request_run(partition); },
                   [&](PlanExecution::Transfer& transfer) {
                     start_transfer(partition, std::move(transfer));
                   },
                   [&](PlanExecution::Collectives& bucket) {
                     start_collectives(partition, std::move(bucket));
                   },
                   [&](const PlanExecution::Finished&) { --unfinished_; },
               },
               execution_->last_yield(partition));
    if (unfinished_ > 0) return;
    if (!context().coordinator) return succeed();
    has_voted_ = true;
    waits_.begin(StepWaits::whole_call, {Cause::commit, now()});
    send(context().coordinator, Vote{context().id, {}, handle()});
  }

  void start_transfer(int partition, PlanExecution::Transfer transfer) {
    SharedRendezvousPtr shared;
    if (transfer.scope == RendezvousScope::caller) shared = context().rendezvous;
    if (transfer.scope == RendezvousScope::cross_task) shared = context().cross_task_rendezvous;
    const RendezvousActor receiver = shared ? RendezvousActor(shared->session) : own_rendezvous();
    const std::uint64_t id = shared ? shared->id : 0;
    if (transfer.value) {
      execution_->record(partition, transfer, Activity::Kind::send, now());
      return send(receiver,
                  Send{id, std::move(transfer.key), std::move(*transfer.value), waiter(partition)});
    }
    waits_.begin(partition, {Cause::value, now(), transfer.key, transfer.scope});
    send(receiver, Recv{id, std::move(transfer.key), waiter(partition)});
  }

  const RendezvousActor& own_rendezvous() {
    if (!own_rendezvous_) own_rendezvous_ = adopt(spawn_rendezvous(shared_env()));
    return own_rendezvous_;
  }

  void start_collectives(int partition, PlanExecution::Collectives bucket) {
    if (!stall_reason_) stall_reason_ = std::make_shared<StallReason>();
    const std::optional<Future<Tensor>> awaited = bucket.awaited;
    // Unless it waits for the result, the call's own thread is about to compute.
    const CollectiveContext collectives{
        waiter(partition), now(),
        context(),         awaited ? context().runner : env().compute,
        stall_reason_,     execution_->execution(partition).plan().device.get()};
    for (StartCollectives& message : start_messages_for(std::move(bucket), collectives)) {
      send(session_, std::move(message));
    }
    if (!awaited) return request_run(partition);
    waits_.begin(partition, {Cause::collective, collectives.now});
    awaited->then([result = *awaited, waiter = collectives.waiter](const Status& status) {
      if (status.ok())
        send_inline(waiter.step, ValueReady{waiter.call, waiter.partition, result.take()});
    });
  }

  void resume(int partition, Tensor value) {
    const std::optional<StepWaits::Wait> wait = waits_.end(partition);
    if (wait && wait->cause == Cause::accelerator) {
      const auto sync = [partition](StepExecution& execution, Grant&, bool) {
        execution.sync_device(partition, false);
      };
      return context().runner->post(task(sync, PartitionYielded{context().id, partition}));
    }
    if (wait && wait->cause == Cause::value) {
      execution_->record(partition, {wait->key, wait->scope, value}, Activity::Kind::receive,
                         wait->since);
    }
    execution_->execution(partition).supply(std::move(value));
    request_run(partition);
  }

  // Committing here, and nowhere else, is what keeps a cancelled call from changing anything.
  void succeed() {
    StepResult result = std::exchange(execution_, {})->commit();
    env().stats->steps.fetch_add(1, std::memory_order_relaxed);
    waits_.end(StepWaits::whole_call);
    has_voted_ = false;
    on_stop_.reset();
    stall_reason_.reset();
    if (own_rendezvous_) {
      end_actor(std::exchange(own_rendezvous_, {}), {Code::cancelled, "the call is over"});
    }
    drop_dependencies();
    send(session_, StepIdle{context().id});
    const Promise<StepResult> promise = std::exchange(call_, {}).result;
    promise.set_value(std::move(result));
  }

  /// A part that has voted must not end by itself, because the others may be committing.
  void abort(const Status& reason) {
    if (!has_voted_) return quit(reason);
    send(context().coordinator, Vote{context().id, reason, handle()});
  }

  void drop_dependencies() {
    for (const caf::actor_addr& actor : dependencies_) self_->demonitor(actor);
    dependencies_.clear();
  }

  Summary summary() const override {
    if (!execution_) return {.state = "idle", .is_idle = true};
    std::string state =
        fmt::format("{} '{}'", waits_.empty() ? "running" : "waiting in", call_.function->name());
    if (context().client_parent != 0) {
      state += fmt::format(" for step {} of its client", context().client_parent);
    }
    return {.state = std::move(state), .parent = context().parent ? context().parent.id() : 0};
  }

  void add_to_report(const ReportBuilderPtr& report) override {
    if (!execution_) return;
    for (NodeReport::Wait& wait : waits_.describe(call_.function->name(), now())) {
      report->add_wait(id(), std::move(wait));
    }
  }

  bool handle_admin(const ActorMessage& message) override {
    if (message.kind != ActorMessage::Kind::cancel) return false;
    if (!execution_) fail(Code::failed_precondition, "step {} has no call", id());
    abort(stopped_status());
    return true;
  }

  void on_kill(const Status& reason) override { abort(reason); }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (context().coordinator == source) return quit(reason);
    if (own_rendezvous_ == source || std::ranges::count(dependencies_, source) > 0) abort(reason);
  }

  void on_exit(const Status& reason) override {
    if (execution_) {
      execution_->cancel();
      ++env().stats->failed_steps;
    }
    drop_dependencies();
    // The receives are cancelled before the result is set, or this step could take the caller's
    // next send.
    if (const SharedRendezvousPtr& shared = context().rendezvous) {
      send_inline(shared->session, CancelRecvs{shared->id, handle()});
    }
    call_.result.set_status(reason);
  }

  SessionActor session_;
  LocalCall call_;
  /// Null while the step is idle.
  std::shared_ptr<StepExecution> execution_;
  int unfinished_ = 0;
  bool has_voted_ = false;
  StepWaits waits_;
  std::unique_ptr<StopCallback> on_stop_;
  /// The call's parent, and the shared rendezvous and GPUs that it has used.
  std::vector<caf::actor_addr> dependencies_;
  /// The rendezvous and the stall reason are created when the call first needs them.
  RendezvousActor own_rendezvous_;
  std::shared_ptr<StallReason> stall_reason_;
};

}  // namespace

StepActor spawn_step(const WorkerEnvPtr& env, SessionActor session) {
  return spawn_actor<Step, caf::lazy_init>(env, std::move(session));
}

}  // namespace troupe
