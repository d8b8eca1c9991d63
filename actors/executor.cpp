#include "actors/calls/executor_handle.hpp"
#include "actors/support/actor.hpp"

namespace troupe {
namespace {

/// Owns an ordered queue of calls, and keeps the deadlines of those that wait. To launch a batch,
/// it hands the queue to a compute thread, which hands it back.
class ExecutorState final : public ActorState<ExecutorActor> {
 public:
  static constexpr const char* name = "troupe.executor";

  ExecutorState(Self self, WorkerEnvPtr env, SessionHandlePtr session,
                ExecutorHandlePtr submissions)
      : ActorState(self, std::move(env)),
        session_(std::move(session)),
        submissions_(std::move(submissions)),
        queue_(submissions_->make_queue()) {}

  Behavior behavior() {
    return {
        [this](CallsSubmitted) {
          has_new_deadlines_ = true;
          proceed();
        },
        [this](ThreadReady& ready) {
          if (awaited_ == Awaited::thread) launch_batch(std::move(ready.grant));
        },
        [this](BatchLaunched& launched) {
          queue_ = std::move(launched.queue);
          if (queue_->is_blocked()) await_calls_in_flight();
          proceed();
        },
        [this](CallEnded) {
          awaited_ = Awaited::nothing;
          proceed();
        },
        [this](Cancel& cancel) {
          cancels_.push_back(std::move(cancel));
          proceed();
        },
        [this](const Timer& timer) {
          clear_alarm(timer);
          has_new_deadlines_ = true;
          proceed();
        },
    };
  }

 private:
  enum class Awaited : std::uint8_t { nothing, thread, call };

  void proceed() {
    if (!queue_) return;
    if (std::exchange(has_new_deadlines_, false) || !cancels_.empty()) withdraw_calls();
    // A paused device must not hold up a sync once the calls before it have been withdrawn.
    if (grant_request_ && (queue_->empty() || !queue_->needs_grant())) stop_awaiting_thread();
    if (awaited_ != Awaited::nothing) return;
    auto [calls, is_released] = submissions_->take(queue_->empty());
    queue_->append(std::move(calls));
    if (!queue_->empty()) return request_thread();
    if (!is_released) return;
    if (!queue_->last_in_flight().is_ready()) return await_calls_in_flight();
    // Only barriers can have come since, and they have nothing to wait for.
    submissions_->mark_exited({});
    quit({Code::failed_precondition, "the executor is shut down"});
  }

  void withdraw_calls() {
    // The alarm is cleared first, so that a call that comes meanwhile brings another message.
    submissions_->set_alarm(TimePoint::max());
    queue_->append(submissions_->take(false).calls);
    const TimePoint first = queue_->withdraw(now(), cancels_);
    // The call may have been launched since, and its session has it then.
    for (Cancel& cancel : std::exchange(cancels_, {})) send(session_->actor, std::move(cancel));
    if (first == TimePoint::max()) return;
    set_alarm(first);
    submissions_->set_alarm(first);
  }

  void await_calls_in_flight() {
    awaited_ = Awaited::call;
    queue_->last_in_flight().then(
        [executor = handle()](const Status&) { send_inline(executor, CallEnded{}); });
  }

  /// The queue stays here until a thread is free, so that its deadlines are kept meanwhile.
  void request_thread() {
    awaited_ = Awaited::thread;
    const auto notify = [executor = handle()](Grant grant = {},
                                              bool /*is_single_threaded*/ = false) {
      send_inline(executor, ThreadReady{std::move(grant)});
    };
    if (!queue_->needs_grant()) return env().compute->post(notify);
    grant_request_ = Promise<>::make();
    send(env().device_actors.at(env().devices.front().get()),
         RequestRun{1, env().compute, notify, grant_request_.future()});
  }

  void stop_awaiting_thread() {
    awaited_ = Awaited::nothing;
    grant_request_ = {};
  }

  void launch_batch(Grant grant) {
    stop_awaiting_thread();
    env().compute->post([executor = handle(), session = session_, queue = std::move(queue_),
                         grant = std::move(grant), start = now()]() mutable {
      queue->launch_batch(*session, start, std::move(grant));
      send_inline(executor, BatchLaunched{std::move(queue)});
    });
  }

  Summary summary() const override {
    const std::size_t unfinished = submissions_->unfinished();
    return {unfinished > 0 ? "busy" : "idle", unfinished, unfinished == 0};
  }

  void on_exit(const Status& reason) override { submissions_->mark_exited(reason); }

  SessionHandlePtr session_;
  ExecutorHandlePtr submissions_;
  /// Null while a compute thread has it.
  std::shared_ptr<CallQueue> queue_;
  std::vector<Cancel> cancels_;
  bool has_new_deadlines_ = false;
  Awaited awaited_ = Awaited::nothing;
  /// Dropping it withdraws the request from the device.
  Promise<> grant_request_;
};

}  // namespace

ExecutorActor spawn_executor(SessionHandlePtr session, ExecutorHandlePtr handle) {
  const WorkerEnvPtr env = session->env;
  return spawn_actor<ExecutorState, caf::lazy_init>(env, std::move(session), std::move(handle));
}

}  // namespace troupe
