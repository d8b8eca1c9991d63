#pragma once

#include <mutex>

#include "actors/calls/call_queue.hpp"
#include "actors/support/in_flight_counter.hpp"

namespace troupe {

/// How calls reach an executor. A message for each would cost as much as a small op does, so new
/// calls collect here, and one message tells the executor of many. Any thread may use it.
class ExecutorHandle : public std::enable_shared_from_this<ExecutorHandle> {
 public:
  static constexpr std::size_t capacity = 4096;

  /// What a submitter does while `capacity` calls are unfinished.
  enum class WhenFull : std::uint8_t { wait, fail };

  explicit ExecutorHandle(WhenFull when_full) : when_full_(when_full) {}

  /// Starts the actor. This must happen before anything is queued, and on one thread only.
  void start(const SessionHandle& session);
  bool is_started() const { return is_started_; }
  std::uint64_t id() const { return id_; }
  std::size_t unfinished() const { return unfinished_->count(); }

  /// Queues a call, which the executor will `launch` once those before it have ended. Its outputs
  /// are pending until then. Throws if the executor is shut down.
  Future<> submit(const SessionHandle& session, const EagerOperation& operation,
                  const HandleDataList& outputs, ContextFactory make_context);
  /// Queues a barrier, a sync or a placeholder.
  Future<> submit(QueuedCall::Kind kind, CallContext context);
  /// Cancels a call that has no stop token.
  void cancel(Cancel cancel) const;

  /// Refuses further calls, but not barriers. The first reason stays.
  void shut_down(const Status& reason = {Code::failed_precondition, "the executor is shut down"});
  void require_open() const { closed_future_.throw_if_failed(); }
  /// Shuts down, and lets the executor exit once its calls have ended.
  void release();
  bool has_exited() const { return exited_.future().is_ready(); }

  // The rest is for the executor.
  struct Submissions {
    std::vector<std::unique_ptr<QueuedCall>> calls;
    bool is_released = false;
  };
  /// If `is_idle` and there are no calls, the next one sends CallsSubmitted.
  Submissions take(bool is_idle);
  /// Makes a call that is due before `alarm` send CallsSubmitted too.
  void set_alarm(TimePoint alarm);
  /// Fails the calls that were never taken, and all later ones. After a release, `reason` is OK.
  void mark_exited(const Status& reason);
  std::shared_ptr<CallQueue> make_queue() const {
    return std::make_shared<CallQueue>(exited_.future(), unfinished_);
  }

 private:
  void push(std::unique_ptr<QueuedCall> call);

  const WhenFull when_full_;
  const std::uint64_t id_ = next_id();
  bool is_started_ = false;
  const std::shared_ptr<InFlightCounter> unfinished_ = std::make_shared<InFlightCounter>();
  const Promise<> closed_ = Promise<>::make();
  const Future<> closed_future_ = closed_.future();
  const Promise<> exited_ = Promise<>::make();

  mutable std::mutex mutex_;
  /// Null once the executor has exited.
  ExecutorActor actor_;
  Submissions submissions_;
  bool is_executor_idle_ = true;
  TimePoint alarm_ = TimePoint::max();
};

using ExecutorHandlePtr = std::shared_ptr<ExecutorHandle>;

}  // namespace troupe
