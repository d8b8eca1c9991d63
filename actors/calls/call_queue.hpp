#pragma once

#include <deque>

#include "actors/calls/launch.hpp"
#include "actors/support/in_flight_counter.hpp"

namespace troupe {

/// One entry of an executor's queue.
struct QueuedCall {
  enum class Kind : std::uint8_t {
    operation,
    /// Does nothing, and so ends once the calls before it have.
    barrier,
    /// A barrier that ends with the first failure so far, which is then forgotten.
    sync,
    /// Stands for a call that does not run here, such as one that has failed before it was
    /// launched. The calls after it wait for its promise, and only they are affected if that fails.
    placeholder,
  };

  QueuedCall(Kind its_kind, CallContext its_context)
      : kind(its_kind), context(std::move(its_context)) {}
  QueuedCall(const EagerOperation& borrowed, HandleDataList its_outputs, CallContext its_context,
             bool is_remote)
      : context(std::move(its_context)),
        operation(std::in_place, borrowed),
        outputs(std::move(its_outputs)),
        may_be_remote(is_remote) {}

  Kind kind = Kind::operation;
  CallContext context;
  std::optional<OwnedOperation> operation;
  HandleDataList outputs;
  bool may_be_remote = false;
  std::unique_ptr<StopCallback> on_stop;
  /// Counts an operation as unfinished. It must outlast the setting of the call's promise.
  InFlightCounter::Entry unfinished;
};

/// An executor's calls in order, and its first unreported failure. It has one owner at a time: the
/// executor, or the compute thread that the executor has handed it to for one batch.
class CallQueue {
 public:
  /// The calls that are left when it is destroyed fail with the reason in `executor_exited`.
  CallQueue(Future<> executor_exited, std::shared_ptr<InFlightCounter> unfinished)
      : executor_exited_(std::move(executor_exited)), unfinished_(std::move(unfinished)) {}
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;
  ~CallQueue();

  bool empty() const { return calls_.empty(); }
  void append(std::vector<std::unique_ptr<QueuedCall>> calls);

  /// Fails the calls that are stopped, overdue or among `cancels`. Returns the first deadline of
  /// the others.
  TimePoint withdraw(TimePoint now, std::span<const Cancel> cancels);

  /// Whether the next call may compute here, and so needs a thread of the device's budget.
  bool needs_grant() const { return calls_.front()->operation && !calls_.front()->may_be_remote; }
  /// Launches calls up to one that has to wait for those in flight. It is not for a handler.
  void launch_batch(const SessionHandle& session, TimePoint now, Grant grant);
  /// A call in flight, or a ready future if there is none.
  Future<> last_in_flight();
  /// Whether the last batch has stopped at a call that has to wait.
  bool is_blocked() const { return is_blocked_; }

 private:
  void collect_ended_calls();
  /// Returns false if `call` has to wait. Otherwise `pipeline_` is set if and only if the call
  /// joins it.
  bool prepare_to_launch(const SessionHandle& session, const QueuedCall& call);
  void start(const SessionHandle& session, std::unique_ptr<QueuedCall> call, TimePoint now,
             Grant& grant);

  Future<> executor_exited_;
  /// The calls point to it, so it must outlast them.
  std::shared_ptr<InFlightCounter> unfinished_;
  std::deque<std::unique_ptr<QueuedCall>> calls_;
  /// The launched calls whose end has not been seen: one, or those of the pipeline.
  std::deque<Future<>> in_flight_;
  std::optional<RemotePipeline> pipeline_;
  Status failure_;
  bool is_blocked_ = false;
};

}  // namespace troupe
