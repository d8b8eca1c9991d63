#include "actors/actor.hpp"
#include "actors/job_line.hpp"
#include "actors/spawn.hpp"

namespace troupe {
namespace {

/// Starts jobs in order, each after the one before has ended, and keeps the deadlines of those that
/// wait. Brief jobs run in batches under its own supervision, and any other gets a step.
/// Jobs for one other process overlap, because that keeps their order itself.
class Executor final : public State<ExecutorActor> {
 public:
  static constexpr const char* name = "troupe.executor";

  Executor(Self self, ServicesPtr services, SessionActor session, DeviceActor host,
           JobQueuePtr queue)
      : State(self, std::move(services)),
        session_(std::move(session)),
        host_(std::move(host)),
        queue_(std::move(queue)) {}

  Behavior behavior() {
    return {
        [this](Review) { review(); },
        [this](const Wake& wake) {
          silence(wake);
          review();
        },
        [this](BatchEnded& ended) {
          is_busy_ = ended.call.has_value();
          if (ended.is_stalled) await_flights();
          if (ended.call) send(session_, Start{std::move(*ended.call)});
          go_on({});
        },
        [this](const CallEnded& ended) {
          is_busy_ = false;
          go_on(ended.status);
        },
    };
  }

 private:
  void review() {
    is_sweep_due_ = true;
    go_on({});
  }

  void go_on(const Status& failure) {
    std::unique_lock lock(*line_, std::try_to_lock);
    // A batch is running, and this comes again when it has ended.
    if (!lock) return;
    line_->note_failure(failure);
    if (std::exchange(is_sweep_due_, false)) sweep();
    if (is_busy_) return;
    // Read first, so that no job can come between the last look at the queue and the exit.
    const bool is_released = queue_->is_released();
    if (line_->empty()) line_->append(queue_->take());
    const bool has_jobs = !line_->empty();
    lock.unlock();
    if (has_jobs) return request_batch();
    if (!is_released) return;
    if (line_->flights().count() > 0) return await_flights();
    const Status reason{Code::failed_precondition, "the executor is shut down"};
    // Only barriers can have come since, and they have nothing to wait for.
    for (const JobPtr& barrier : queue_->close(reason)) barrier->end({});
    quit(reason);
  }

  void await_flights() {
    is_busy_ = true;
    line_->flights().when_landed(
        [courier = courier(), executor = handle()] { courier.send(executor, CallEnded{}); });
  }

  void sweep() {
    // Cleared first, so that a job that comes meanwhile brings another review.
    queue_->note_alarm(Deadline::max());
    line_->append(queue_->take());
    const Deadline first = line_->sweep(now());
    if (first == Deadline::max()) return;
    set_alarm(first);
    queue_->note_alarm(first);
  }

  void request_batch() {
    is_busy_ = true;
    const auto run = [courier = courier(), executor = handle(), line = line_, start = now()](
                         Grant grant, bool /*is_single_threaded*/) {
      BatchEnded ended;
      if (const std::unique_lock lock(*line, std::try_to_lock); lock) {
        auto [call, is_stalled] = line->run_batch(
            start, [=](Status status) { courier.send(executor, CallEnded{std::move(status)}); });
        ended = {std::move(call), is_stalled};
      }
      grant.reset();
      courier.send(executor, std::move(ended));
    };
    send(host_, RequestRun{1, services().compute, run});
  }

  Condition condition() const override {
    return {is_busy_ ? "busy" : "idle", queue_->size(), queue_->is_idle()};
  }

  void on_exit(const Status& reason) override {
    JobLine untaken(queue_);
    untaken.append(queue_->close(reason));
    untaken.end_all(reason);
    if (const std::unique_lock lock(*line_, std::try_to_lock); lock) line_->end_all(reason);
  }

  SessionActor session_;
  DeviceActor host_;
  JobQueuePtr queue_;
  std::shared_ptr<JobLine> line_ = std::make_shared<JobLine>(queue_);
  /// Whether a batch or a call is under way.
  bool is_busy_ = false;
  bool is_sweep_due_ = false;
};

}  // namespace

ExecutorActor spawn_executor(caf::actor_system& system, const ServicesPtr& services,
                             SessionActor session, const DeviceActors& devices,
                             const JobQueuePtr& queue) {
  auto executor = system.spawn<Hosted<Executor>>(
      services, std::move(session), devices.at(services->devices.front().get()), queue);
  queue->attach([executor, may_lend = services->lends_threads](bool lends_thread) {
    Courier(may_lend && lends_thread).send(executor, Review{});
  });
  return executor;
}

}  // namespace troupe
