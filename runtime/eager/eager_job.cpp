#include "runtime/eager/eager_job.hpp"

namespace troupe {

EagerJob::EagerJob(std::shared_ptr<const Dispatcher> dispatcher, const Request& request,
                   DefinitionPtr function, bool has_side_effects, Call call, Slots outputs)
    : Job(has_side_effects ? Kind::side_effect : Kind::pure, call.deadline, call.stop),
      dispatcher_(std::move(dispatcher)),
      function_(std::move(function)),
      attributes_(request.op != nullptr ? *request.attributes : Attributes()),
      device_(request.device),
      inputs_(request.inputs.begin(), request.inputs.end()),
      outputs_(std::move(outputs)),
      request_(request),
      call_(std::move(call)) {
  request_.attributes = &attributes_;
  request_.device = device_;
  request_.inputs = span_of(inputs_);
}

std::optional<Call> EagerJob::begin() {
  const Dispatch dispatch(*dispatcher_, request_);
  if (dispatch.run_if_brief(span_of(outputs_))) return {};
  dispatch.prepare(call_);
  request_.instance = dispatch.instance();
  return std::move(call_);
}

void EagerJob::end(Outcome outcome) {
  // The job itself may be destroyed some time after those who wait have gone on.
  const Slots inputs = std::exchange(inputs_, {});
  const Slots outputs = std::exchange(outputs_, {});
  call_ = {};
  if (outcome.status.ok()) {
    return fill_outputs(*request_.instance, *outcome.program, std::move(outcome.answer.tensors),
                        span_of(inputs), span_of(outputs));
  }
  const auto failure = std::make_shared<const Status>(std::move(outcome.status));
  for (const SlotPtr& output : outputs) {
    output->kind = Slot::Kind::failure;
    output->failure = failure;
    output->publish();
  }
}

}  // namespace troupe
