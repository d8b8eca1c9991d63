#include "actors/calls/executor_handle.hpp"

#include "actors/support/actor.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Handing an inexpensive op to another thread costs more than running it. An op that fails is
/// queued after all, so that it fails in queue order.
bool try_run_unqueued(const SessionHandle& session, const EagerOperation& operation,
                      const HandleDataList& outputs) {
  // Only the executor knows of an earlier failure, which an op with side effects must share.
  if (operation.op == nullptr || operation.has_side_effects() || !operation.allows_inline)
    return false;
  try {
    return PreparedOperation(session.dispatcher, operation).try_run_inline(span_of(outputs));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void ExecutorHandle::start(const SessionHandle& session) {
  is_started_ = true;
  // The actor is lazy, and so does not look at `actor_` before it has been set.
  actor_ = spawn_executor(session.shared_from_this(), shared_from_this());
  add_child(session.actor, ExecutorActor(actor_));
}

Future<> ExecutorHandle::submit(const SessionHandle& session, const EagerOperation& operation,
                                const HandleDataList& outputs, ContextFactory make_context) {
  const bool is_remote = may_be_remote(session, operation);
  if (!is_remote && unfinished() == 0 && try_run_unqueued(session, operation, outputs)) return {};
  require_open();
  auto call = std::make_unique<QueuedCall>(operation, outputs, make_context(), is_remote);
  const CallContext& context = call->context;
  if (when_full_ == WhenFull::wait) {
    // Waiting until the queue is half empty saves a wake-up for each call.
    unfinished_->add_when_below(
        capacity, capacity / 2,
        {context.deadline, context.stop, "the ops before it did not finish in time"});
  } else if (!unfinished_->try_add(capacity)) {
    fail(Code::resource_exhausted, "{} ops are queued", capacity);
  }
  Future<> done = context.done.future();
  call->unfinished.reset(unfinished_.get());
  for (const HandleDataPtr& output : outputs) {
    output->producer = done;
    output->executor = id_;
    output->may_be_remote = is_remote;
  }
  push(std::move(call));
  return done;
}

Future<> ExecutorHandle::submit(QueuedCall::Kind kind, CallContext context) {
  Future<> done = context.done.future();
  push(std::make_unique<QueuedCall>(kind, std::move(context)));
  return done;
}

void ExecutorHandle::push(std::unique_ptr<QueuedCall> call) {
  const CallContext& context = call->context;
  std::unique_lock lock(mutex_);
  if (!actor_ || (call->operation && closed_future_.is_ready())) {
    lock.unlock();
    return context.done.set_status((call->operation ? closed_future_ : exited_.future()).status());
  }
  call->on_stop = cancel_on(context.stop, actor_, context.id);
  const bool must_notify = std::exchange(is_executor_idle_, false) || context.deadline < alarm_;
  alarm_ = std::min(alarm_, context.deadline);
  submissions_.calls.push_back(std::move(call));
  if (!must_notify) return;
  const ExecutorActor actor = actor_;
  lock.unlock();
  send_inline(actor, CallsSubmitted{});
}

void ExecutorHandle::cancel(Cancel cancel) const {
  const std::scoped_lock lock(mutex_);
  if (actor_) send_async(actor_, std::move(cancel));
}

void ExecutorHandle::shut_down(const Status& reason) {
  closed_.set_status(reason);
}

void ExecutorHandle::release() {
  shut_down();
  const std::scoped_lock lock(mutex_);
  submissions_.is_released = true;
  if (actor_) send_async(actor_, CallsSubmitted{});
}

ExecutorHandle::Submissions ExecutorHandle::take(bool is_idle) {
  const std::scoped_lock lock(mutex_);
  is_executor_idle_ = is_idle && submissions_.calls.empty();
  return {std::exchange(submissions_.calls, {}), submissions_.is_released};
}

void ExecutorHandle::set_alarm(TimePoint alarm) {
  const std::scoped_lock lock(mutex_);
  alarm_ = alarm;
}

void ExecutorHandle::mark_exited(const Status& reason) {
  if (!reason.ok()) shut_down(reason);
  exited_.set_status(reason);
  std::unique_lock lock(mutex_);
  actor_ = nullptr;
  const auto untaken = std::exchange(submissions_.calls, {});
  lock.unlock();
  for (const auto& call : untaken) call->context.done.set_status(reason);
}

}  // namespace troupe
