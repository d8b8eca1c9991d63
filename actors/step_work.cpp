#include "actors/step_work.hpp"

#include <utility>

#include "devices/plan/recorder.hpp"

namespace troupe {

StepWork::StepWork(Call& call)
    : function_(call.function),
      inputs_(std::move(call.inputs)),
      leaves_outputs_on_devices_(call.leaves_outputs_on_devices),
      state_{.recorder = call.recorder, .supplied_container = std::move(call.container)},
      budget_(call.budget),
      supplied_router_(call.rendezvous ? call.rendezvous->router : nullptr),
      joint_router_(call.joint ? call.joint->router : nullptr) {}

bool StepWork::try_bind() {
  std::optional<Invocation> invocation = function_->try_bind(inputs_);
  if (!invocation) return false;
  start(std::move(*invocation));
  return true;
}

void StepWork::bind() {
  const MemoryBudget::Scope charged(budget_);
  start(function_->bind(inputs_, state_.recorder != nullptr));
}

void StepWork::start(Invocation invocation) {
  program_ = std::move(invocation.program);
  results_.resize(program_->results.size());
  if (state_.recorder) state_.recorder->add_graphs_of(*program_);
  const auto& parts = program_->parts;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    parts_.push_back({Run(parts[i].plan, invocation.arguments)});
  }
  parts_.push_back({Run(parts.back().plan, std::move(invocation.arguments))});
}

bool StepWork::leaves_process(const Run::Transfer& transfer) const {
  if (transfer.meeting == Meeting::within_call) return false;
  const auto& router = transfer.meeting == Meeting::joint ? joint_router_ : supplied_router_;
  return router && (*router)(transfer.key, transfer.value);
}

void StepWork::advance(int part, bool is_solo) {
  const MemoryBudget::Scope charged(budget_);
  while (true) {
    stop(part) = run(part).advance(state_, is_solo);
    const auto* transfer = std::get_if<Run::Transfer>(&stop(part));
    if (transfer == nullptr || !leaves_process(*transfer)) break;
    run(part).supply({});
  }
  auto* finished = std::get_if<Run::Finished>(&stop(part));
  for (std::size_t i = 0; finished != nullptr && i < finished->results.size(); ++i) {
    const int position = program_->parts[part].results[i];
    // Variables stay on the device that wrote them.
    Tensor& result = finished->results[i];
    const bool stays = leaves_outputs_on_devices_ || !function_->is_output(position);
    results_[position] = stays ? std::move(result) : to_host(result);
  }
}

Outcome StepWork::commit() {
  // A thread that has worked for the call may hold this object a moment longer than the call lasts.
  inputs_.clear();
  parts_.clear();
  state_.own_container.clear();
  state_.supplied_container.reset();
  return {.answer = {.tensors = std::exchange(function_, {})->commit(std::move(results_))},
          .program = std::move(program_)};
}

}  // namespace troupe
