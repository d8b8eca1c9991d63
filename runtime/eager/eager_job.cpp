#include "runtime/eager/eager_job.hpp"

#include "actors/session_handle.hpp"

namespace troupe {

EagerJob::EagerJob(std::shared_ptr<const Dispatcher> dispatcher, const Request& request,
                   DefinitionPtr function, Call call, Slots outputs,
                   std::function<void(const Status&)> ended)
    : Job(request.has_side_effects() ? Kind::side_effect : Kind::pure, call.deadline, call.stop),
      dispatcher_(std::move(dispatcher)),
      request_(request, std::move(function)),
      outputs_(std::move(outputs)),
      call_(std::move(call)),
      ended_(std::move(ended)) {}

std::optional<Call> EagerJob::begin() {
  const MemoryBudget::Ptr budget = call_.budget;
  const MemoryBudget::Scope charged(budget);
  const Dispatch dispatch(*dispatcher_, *request_);
  if (dispatch.run_if_brief(span_of(outputs_))) {
    if (ended_) std::exchange(ended_, {})({});
    return {};
  }
  dispatch.prepare(call_);
  instance_ = dispatch.instance();
  return std::move(call_);
}

void EagerJob::end(Outcome outcome) {
  // The job itself may be destroyed some time after those who wait have gone on.
  const Slots inputs = request_.take_inputs();
  const Slots outputs = std::exchange(outputs_, {});
  call_ = {};
  if (outcome.status.ok()) {
    fill_outputs(*instance_, *outcome.program, std::move(outcome.answer.tensors), span_of(inputs),
                 span_of(outputs));
  } else {
    publish_failure(span_of(outputs), outcome.status);
  }
  if (ended_) std::exchange(ended_, {})(outcome.status);
}

bool ran_ahead_of_queue(const Dispatcher& dispatcher, const Request& request,
                        std::span<const SlotPtr> outputs) {
  // Only the executor knows of an earlier failure, which an op with side effects must share.
  if (request.op == nullptr || request.op->has_side_effects) return false;
  try {
    return Dispatch(dispatcher, request).run_if_brief(outputs);
  } catch (const Error&) {
    return false;
  }
}

void run_at_once(SessionHandle& session, JobPtr job) {
  const std::shared_ptr running = std::move(job);
  std::optional<Call> call;
  const Status status = attempt([&] { call = running->begin(); });
  if (!status.ok()) running->end({status});
  if (!call) return;
  call->reply =
      std::make_shared<Reply>([running](Outcome outcome) { running->end(std::move(outcome)); });
  session.start(std::move(*call));
}

}  // namespace troupe
