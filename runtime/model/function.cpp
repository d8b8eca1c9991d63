#include "troupe/function.hpp"

#include "messages/support/fail.hpp"
#include "runtime/eager/execute.hpp"
#include "runtime/model/model_instance.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_enqueued_calls = 256;

/// Makes a call's stop token fire when its Pending is cancelled, or the caller's own token fires.
struct CombinedStop {
  explicit CombinedStop(const std::stop_token& callers)
      : forwarding(callers, [stop = source] { stop.request_stop(); }) {}

  std::stop_source source;
  StopCallback forwarding;
};

}  // namespace

struct [[gnu::visibility("hidden")]] Pending::State {
  std::shared_ptr<const Signature> signature;
  std::stop_source stop;
  Future<> done;
  HandleDataList outputs;
};

NamedTensors Function::operator()(const NamedTensors& inputs, const CallOptions& options) const {
  const ContextImpl& context = *instance_->context();
  const ResolvedOptions resolved = ScopeFrame::current(context, options);
  const SignatureCall call(*instance_, *signature_, inputs, resolved);
  launch_and_wait(context, resolved, call.operation, call.outputs);
  return outputs_by_name(*signature_, call.outputs);
}

Pending Function::enqueue(const NamedTensors& inputs, const CallOptions& options) const {
  ContextImpl& context = *instance_->context();
  ResolvedOptions resolved = ScopeFrame::current(context, options);
  const auto stop = std::make_shared<CombinedStop>(std::exchange(resolved.stop, {}));
  const SignatureCall call(*instance_, *signature_, inputs, resolved);
  resolved.stop = stop->source.get_token();
  const RemoteTaskPtr task = instance_->task();
  const ExecutorHandlePtr executor =
      task ? context.executor_for_models_on(task) : resolved.executor;

  CallContext call_context = context.new_call(resolved);
  const std::shared_ptr<InFlightCounter>& enqueued = context.enqueued_calls();
  enqueued->add_when_below(
      max_enqueued_calls, max_enqueued_calls - 1,
      {call_context.deadline, resolved.stop, "256 earlier calls are still pending"});
  call_context.done.future().then([enqueued, stop](const Status&) { enqueued->remove(); });
  Future<> done = executor->submit(context.session(), call.operation, call.outputs,
                                   [&] { return std::move(call_context); });
  return {instance_, std::make_shared<Pending::State>(
                         Pending::State{signature_, stop->source, std::move(done), call.outputs})};
}

bool Pending::is_ready() const {
  return state_->done.is_ready();
}

NamedTensors Pending::get() const {
  throw_if_failed(wait_for(state_->done));
  return outputs_by_name(*state_->signature, state_->outputs);
}

void Pending::wait(const std::stop_token& stop) const {
  Status status = wait_for(state_->done, {.stop = stop});
  if (!is_ready()) throw Error(std::move(status));
}

void Pending::cancel() const {
  state_->stop.request_stop();
}

void Pending::wait_all(std::span<const Pending> calls) {
  std::vector<Future<>> futures;
  for (const Pending& call : calls) {
    require(call.instance_->context() == calls.front().instance_->context(),
            "the calls belong to different contexts");
    futures.push_back(call.state_->done);
  }
  throw_if_failed(wait_for(when_all(futures)));
}

}  // namespace troupe
