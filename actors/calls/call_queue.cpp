#include "actors/calls/call_queue.hpp"

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// An inline call takes 20 microseconds at most, so a batch gives the device back within 5 ms.
constexpr std::size_t max_batch = 256;
// The node's executor holds twice as many calls, and may count a call that has ended a moment
// longer.
constexpr std::size_t max_pipelined = 2048;

Status reason_to_withdraw(const CallContext& context, TimePoint now) {
  if (context.stop.stop_requested()) return stopped_status();
  if (context.deadline > now) return {};
  return {Code::deadline_exceeded, "the calls before it did not finish in time"};
}

void send_unsent(RemotePipeline& pipeline) {
  if (!pipeline.unsent.empty()) pipeline.executor->task->send(std::exchange(pipeline.unsent, {}));
}

}  // namespace

CallQueue::~CallQueue() {
  if (!executor_exited_.has_failed()) return;
  for (const auto& call : calls_) call->context.done.set_status(executor_exited_.status());
}

void CallQueue::append(std::vector<std::unique_ptr<QueuedCall>> calls) {
  for (auto& call : calls) {
    // Only the first of several failures in a row can matter, which keeps the queue bounded.
    const bool follows_failure =
        !calls_.empty() && calls_.back()->context.done.future().has_failed();
    if (!follows_failure || !call->context.done.future().has_failed())
      calls_.push_back(std::move(call));
  }
}

TimePoint CallQueue::withdraw(TimePoint now, std::span<const Cancel> cancels) {
  TimePoint first = TimePoint::max();
  std::vector<std::unique_ptr<QueuedCall>> kept;
  for (auto& call : std::exchange(calls_, {})) {
    const auto cancel = std::ranges::find(cancels, call->context.id, &Cancel::call);
    const Status reason =
        cancel != cancels.end() ? cancel->reason : reason_to_withdraw(call->context, now);
    if (reason.ok()) first = std::min(first, call->context.deadline);
    if (reason.ok() || call->kind == QueuedCall::Kind::placeholder) {
      kept.push_back(std::move(call));
      continue;
    }
    const Promise<> done = call->context.done;
    const InFlightCounter::Entry unfinished = std::move(call->unfinished);
    if (call->operation) {
      kept.push_back(
          std::make_unique<QueuedCall>(QueuedCall::Kind::placeholder, CallContext{.done = done}));
    }
    call.reset();
    done.set_status(reason);
  }
  append(std::move(kept));
  return first;
}

void CallQueue::launch_batch(const SessionHandle& session, TimePoint now, Grant grant) {
  is_blocked_ = false;
  for (std::size_t taken = 0; taken < max_batch && !calls_.empty(); ++taken) {
    if (needs_grant() && grant.use_count() == 0) break;
    collect_ended_calls();
    is_blocked_ = !prepare_to_launch(session, *calls_.front());
    if (is_blocked_) break;
    std::unique_ptr<QueuedCall> call = std::move(calls_.front());
    calls_.pop_front();
    start(session, std::move(call), now, grant);
  }
  if (pipeline_) send_unsent(*pipeline_);
  // Any call has to wait for one that runs in this process or on several tasks.
  is_blocked_ = is_blocked_ || (!pipeline_ && !in_flight_.empty());
}

Future<> CallQueue::last_in_flight() {
  collect_ended_calls();
  if (in_flight_.empty()) return {};
  return in_flight_.back().is_ready() ? in_flight_.front() : in_flight_.back();
}

void CallQueue::collect_ended_calls() {
  for (; !in_flight_.empty() && in_flight_.front().is_ready(); in_flight_.pop_front()) {
    if (!in_flight_.front().has_failed()) continue;
    if (failure_.ok()) failure_ = in_flight_.front().status();
    // The node's executor would refuse side effects for ever, because no sync reaches it.
    if (pipeline_) send_unsent(*pipeline_);
    pipeline_.reset();
  }
}

bool CallQueue::prepare_to_launch(const SessionHandle& session, const QueuedCall& call) {
  if (!in_flight_.empty() && (!pipeline_ || in_flight_.size() >= max_pipelined)) return false;
  if (!call.operation) return in_flight_.empty();
  RemoteTaskPtr task;
  // If this throws, so will the launch.
  if (call.may_be_remote) catch_status([&] { task = single_task_of(session, **call.operation); });
  if (pipeline_ && pipeline_->executor->task == task) return true;
  if (!in_flight_.empty()) return false;
  pipeline_.reset();
  if (task) pipeline_.emplace(std::move(task));
  return true;
}

void CallQueue::start(const SessionHandle& session, std::unique_ptr<QueuedCall> call, TimePoint now,
                      Grant& grant) {
  Status status = reason_to_withdraw(call->context, now);
  if (call->kind == QueuedCall::Kind::placeholder)
    return in_flight_.push_back(call->context.done.future());
  if (!call->operation) {
    if (status.ok() && call->kind == QueuedCall::Kind::sync) status = std::exchange(failure_, {});
    return call->context.done.set_status(std::move(status));
  }
  const EagerOperation& operation = **call->operation;
  if (status.ok() && !failure_.ok() && operation.has_side_effects()) {
    status = {failure_.code, "an earlier call failed: " + failure_.message};
  }
  bool has_started = false;
  Promise<> done;
  InFlightCounter::Entry unfinished = std::move(call->unfinished);
  const auto take_context = [&] {
    has_started = true;
    // The call's step would otherwise see a competing run, and use only one thread.
    grant.reset();
    done = call->context.done;
    done.future().then(
        [counter = std::shared_ptr<InFlightCounter>(unfinished_, unfinished.release())](
            const Status&) { counter->remove(); });
    return std::move(call->context);
  };
  if (status.ok()) {
    const MemoryBudget::Ptr budget = call->context.budget;
    const MemoryBudget::Scope charged(budget);
    status = catch_status([&] {
      launch(session, operation, call->outputs, take_context, pipeline_ ? &*pipeline_ : nullptr);
    });
  }
  if (!has_started) done = std::move(call->context.done);
  // The inputs are dropped before those who wait for an inline call go on.
  call.reset();
  if (!status.ok() || !has_started) done.set_status(status);
  if (!status.ok() || has_started) in_flight_.push_back(done.future());
  if (status.ok() || !pipeline_) return;
  // The node has not seen this failure, and so must get no side effect after it.
  send_unsent(*pipeline_);
  pipeline_.reset();
}

}  // namespace troupe
