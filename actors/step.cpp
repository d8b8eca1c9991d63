

#include "actors/actor.hpp"
#include "actors/spawn.hpp"
#include "actors/step_work.hpp"
#include "messages/fail.hpp"
#include "messages/overloaded.hpp"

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
          if (is_current(turn.call)) bind();
        },
        [this](const Bound& bound) {
          if (is_current(bound.call)) start_parts();
        },
        [this](const RunStopped& stopped) {
          if (is_current(stopped.call)) serve(stopped.part);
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
  /// The collective that a part waits in.
  struct Collective {
    std::shared_ptr<const AllReduce> request;
    int part = 0;
    Deadline deadline;
  };

  bool is_current(CallId id) const { return work_ && call_.id == id; }
  Waiter waiter(int part) const { return {handle(), call_.id, part}; }

  void begin(Call call, bool has_turn) {
    call_ = std::move(call);
    if (!call_.runner) call_.runner = services().compute;
    work_ = std::make_shared<StepWork>(call_.function, std::move(call_.inputs));
    if (check_deadline() && has_turn) bind();
  }

  /// False if the step has quit.
  bool check_deadline() {
    const Deadline due = collective_.request ? collective_.deadline : call_.deadline;
    if (now() < due) {
      set_alarm(due);
      return true;
    }
    std::string message = fmt::format("'{}' did not finish in time", call_.function->name());
    if (const auto& request = collective_.request) {
      message += fmt::format(": group {} did not complete instance {}, {}", request->group_key,
                             request->instance_key, describe(*request));
    }
    quit({Code::deadline_exceeded, message});
    return false;
  }

  /// A task that computes, and then sends `done` or the failure to this step.
  template <class Compute, class Done>
  auto task(Compute compute, Done done) const {
    return [=, courier = courier(), step = handle(), work = work_](Grant grant = {}) {
      Status status = attempt([&] { compute(*work); });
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
    call_.runner->post(task([](StepWork& work) { work.bind(); }, Bound{call_.id}));
  }

  void start_parts() {
    unfinished_ = work_->parts();
    if (unfinished_ > 1) rendezvous_ = adopt(spawn_rendezvous(*self_, shared_services()));
    for (int part = 0; part < work_->parts(); ++part) request_run(part);
  }

  void request_run(int part) {
    const Plan& plan = work_->run(part).plan();
    send(devices_.at(plan.device.get()),
         RequestRun{
             plan.threads, call_.runner,
             task([part](StepWork& work) { work.advance(part); }, RunStopped{call_.id, part})});
  }

  void serve(int part) {
    std::visit(Overloaded{
                   [&](Run::Paused) { request_run(part); },
                   [&](Run::Sending& sending) {
                     send(rendezvous_, Post{sending.key, std::move(sending.value)});
                     request_run(part);
                   },
                   [&](Run::Receiving receiving) {
                     send(rendezvous_, Collect{receiving.key, waiter(part)});
                   },
                   [&](AllReduce& request) { enter_collective(part, std::move(request)); },
                   [&](const Run::Finished&) { --unfinished_; },
               },
               work_->stop(part));
    if (unfinished_ == 0) succeed();
  }

  void enter_collective(int part, AllReduce request) {
    collective_ = {std::make_shared<const AllReduce>(std::move(request)), part, call_.deadline};
    const std::chrono::duration<float> timeout(collective_.request->timeout_seconds);
    if (timeout.count() > 0 && timeout < call_.deadline - now()) {
      collective_.deadline = now() + std::chrono::duration_cast<Deadline::duration>(timeout);
      set_alarm(collective_.deadline);
    }
    send(session_, Reduce{collective_.request, waiter(part)});
  }

  void resume(int part, Tensor value) {
    if (collective_.part == part) collective_ = {};
    work_->run(part).supply(std::move(value));
    request_run(part);
  }

  // Committing here, and nowhere else, is what keeps a cancelled call from changing anything.
  void succeed() {
    std::vector<Tensor> outputs = std::exchange(work_, {})->commit();
    if (rendezvous_)
      end_actor(std::exchange(rendezvous_, {}), {Code::cancelled, "the call is over"});
    const Call call = std::exchange(call_, {});
    send(session_, StepIdle{call.id});
    call.reply->deliver({.answer = {.tensors = std::move(outputs)}});
  }

  void on_down(const caf::actor_addr& source, const Status& reason) override {
    if (rendezvous_ && source == rendezvous_.address()) quit(reason);
  }

  void on_exit(const Status& reason) override {
    if (work_) work_->cancel();
    if (call_.reply) call_.reply->deliver({reason});
  }

  SessionActor session_;
  DeviceActors devices_;
  Call call_;
  /// Null while the step is idle.
  std::shared_ptr<StepWork> work_;
  int unfinished_ = 0;
  RendezvousActor rendezvous_;
  Collective collective_;
};

}  // namespace

StepActor spawn_step(caf::local_actor& parent, ServicesPtr services, SessionActor session,
                     DeviceActors devices) {
  return parent.spawn<Hosted<Step>>(std::move(services), std::move(session), std::move(devices));
}

}  // namespace troupe
