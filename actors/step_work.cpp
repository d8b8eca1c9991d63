#include "actors/step_work.hpp"

#include <utility>

namespace troupe {

StepWork::StepWork(std::shared_ptr<Callable> function, std::vector<Tensor> inputs)
    : function_(std::move(function)), inputs_(std::move(inputs)) {}

bool StepWork::try_bind() {
  std::optional<Invocation> invocation = function_->try_bind(inputs_);
  if (!invocation) return false;
  start(std::move(*invocation));
  return true;
}

void StepWork::bind() {
  start(function_->bind(inputs_));
}

void StepWork::start(Invocation invocation) {
  program_ = std::move(invocation.program);
  results_.resize(program_->result_count);
  const auto& parts = program_->parts;
  for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
    parts_.push_back({Run(parts[i].plan, invocation.arguments)});
  }
  parts_.push_back({Run(parts.back().plan, std::move(invocation.arguments))});
}

void StepWork::advance(int part) {
  stop(part) = run(part).advance(cancelled_);
  auto* finished = std::get_if<Run::Finished>(&stop(part));
  for (std::size_t i = 0; finished != nullptr && i < finished->results.size(); ++i) {
    const int position = program_->parts[part].results[i];
    // Variables stay on the device that wrote them.
    Tensor& result = finished->results[i];
    results_[position] = function_->is_output(position) ? to_host(result) : std::move(result);
  }
}

std::vector<Tensor> StepWork::commit() {
  return function_->commit(std::move(results_));
}

}  // namespace troupe
