#include "troupe/function.hpp"

#include "actors/waiting_caller.hpp"
#include "messages/fail.hpp"
#include "runtime/named_tensors.hpp"
#include "runtime/replica.hpp"

namespace troupe {
/// What a pending call shares with its reply.
struct Pending::State {
  std::shared_ptr<const Signature> signature;
  std::shared_ptr<Backlog> backlog;
  /// Under the backlog's lock.
  std::optional<Outcome> outcome;
  std::stop_source stop;
  /// Passes on a stop of the caller's own token.
  std::optional<StopCallback> forwarding;
};

NamedTensors Function::operator()(const NamedTensors& inputs, const CallOptions& options) const {
  ContextCore& core = replica_->core();
  const auto caller = std::make_shared<WaitingCaller>();
  Call call = core.new_call(Frame::current(core, options));
  call.inputs = in_order(*signature_, inputs);
  call.reply = caller->reply();
  call.runner = caller;
  replica_->start(signature_->name, std::move(call));
  return by_name(*signature_, caller->wait().answer.tensors);
}

Pending Function::enqueue(const NamedTensors& inputs, const CallOptions& options) const {
  ContextCore& core = replica_->core();
  const Settings settings = Frame::current(core, options);
  Call call = core.new_call(settings);
  call.inputs = in_order(*signature_, inputs);
  const auto state = std::make_shared<Pending::State>();
  state->signature = signature_;
  state->backlog = core.backlog();
  state->forwarding.emplace(settings.stop, [stop = state->stop] { stop.request_stop(); });
  call.stop = state->stop.get_token();
  {
    Backlog& backlog = *state->backlog;
    std::unique_lock lock(backlog.mutex);
    if (!backlog.call_ended.wait_until(lock, call.stop, call.deadline,
                                       [&] { return backlog.pending < Backlog::max_pending; })) {
      if (call.stop.stop_requested()) throw Error(stopped_status());
      fail(Code::deadline_exceeded, "{} earlier calls are still pending", backlog.pending);
    }
    ++backlog.pending;
  }
  call.reply = std::make_shared<Reply>([state](Outcome outcome) {
    const std::scoped_lock lock(state->backlog->mutex);
    outcome.program.reset();
    state->outcome = std::move(outcome);
    --state->backlog->pending;
    state->backlog->call_ended.notify_all();
  });
  replica_->enqueue(signature_->name, std::move(call), *settings.queue);
  return {replica_, state};
}

bool Pending::is_ready() const {
  const std::scoped_lock lock(state_->backlog->mutex);
  return state_->outcome.has_value();
}

NamedTensors Pending::get() const {
  wait_all({this, 1});
  return by_name(*state_->signature, state_->outcome.value().answer.tensors);
}

void Pending::cancel() const {
  state_->stop.request_stop();
}

// The actor that holds a call's reply keeps its deadline, so this wait needs none of its own.
void Pending::wait_all(std::span<const Pending> calls) {
  if (calls.empty()) return;
  Backlog& backlog = *calls.front().state_->backlog;
  std::unique_lock lock(backlog.mutex);
  backlog.call_ended.wait(lock, [&] {
    bool all_ended = true;
    for (const Pending& call : calls) {
      require(call.state_->backlog.get() == &backlog, "the calls belong to different contexts");
      const std::optional<Outcome>& outcome = call.state_->outcome;
      if (outcome && !outcome->status.ok()) throw Error(outcome->status);
      all_ended = all_ended && outcome;
    }
    return all_ended;
  });
}

}  // namespace troupe
