#include "troupe/function.hpp"

#include <algorithm>

#include "actors/waiting_caller.hpp"
#include "messages/fail.hpp"
#include "runtime/names.hpp"
#include "runtime/replica.hpp"

namespace troupe {
namespace {

Tensor conform(const Tensor& tensor, const TensorSpec& spec) {
  try {
    Tensor converted = tensor.converted(spec.dtype);
    require(spec.shape.admits(tensor.shape()), "expected shape {}, got {}", spec.shape,
            tensor.shape());
    return converted;
  } catch (...) {
    rethrow_at("input '" + spec.name + "'");
  }
}

std::vector<Tensor> in_order(const Signature& signature, const NamedTensors& inputs) {
  const auto refuse = [&](std::string_view problem, const std::string& name) {
    fail(Code::invalid_argument, "signature '{}' {} input '{}'; its inputs are: {}", signature.name,
         problem, name, list_names(signature.inputs));
  };
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(signature.inputs, name, &TensorSpec::name) == 0) refuse("has no", name);
  }
  std::vector<Tensor> ordered;
  ordered.reserve(inputs.size());
  for (const TensorSpec& spec : signature.inputs) {
    const auto found = inputs.find(spec.name);
    if (found == inputs.end()) refuse("needs", spec.name);
    ordered.push_back(conform(found->second, spec));
  }
  return ordered;
}

NamedTensors by_name(const Signature& signature, const std::vector<Tensor>& outputs) {
  NamedTensors named;
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    named.emplace(signature.outputs[i].name, outputs.at(i));
  }
  return named;
}

}  // namespace

/// What a pending call shares with its reply.
struct Pending::State {
  CallId id = 0;
  std::shared_ptr<const Signature> signature;
  std::shared_ptr<Backlog> backlog;
  /// Under the backlog's lock.
  std::optional<Outcome> outcome;
};

NamedTensors Function::operator()(const NamedTensors& inputs, Timeout timeout) const {
  const auto caller = std::make_shared<WaitingCaller>();
  replica_->start(signature_->name, {.id = replica_->core().next_id(),
                                     .inputs = in_order(*signature_, inputs),
                                     .deadline = deadline_after(timeout),
                                     .reply = caller->reply(),
                                     .runner = caller});
  return by_name(*signature_, caller->wait().tensors);
}

Pending Function::enqueue(const NamedTensors& inputs, Timeout timeout) const {
  Call call{.id = replica_->core().next_id(),
            .inputs = in_order(*signature_, inputs),
            .deadline = deadline_after(timeout)};
  const auto state = std::make_shared<Pending::State>(
      Pending::State{call.id, signature_, replica_->core().backlog()});
  {
    Backlog& backlog = *state->backlog;
    std::unique_lock lock(backlog.mutex);
    if (!backlog.call_ended.wait_until(lock, call.deadline,
                                       [&] { return backlog.pending < Backlog::max_pending; })) {
      fail(Code::deadline_exceeded, "{} earlier calls are still pending", backlog.pending);
    }
    ++backlog.pending;
  }
  call.reply = std::make_shared<Reply>([state](Outcome outcome) {
    const std::scoped_lock lock(state->backlog->mutex);
    state->outcome = std::move(outcome);
    --state->backlog->pending;
    state->backlog->call_ended.notify_all();
  });
  replica_->enqueue(signature_->name, std::move(call));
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
  replica_->cancel(state_->id, {Code::cancelled, "the call was cancelled"});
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
