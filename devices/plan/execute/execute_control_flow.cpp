// How a run goes through a node with bodies: each is a run of its own, within the caller's slice.

#include <algorithm>
#include <utility>

#include "devices/ops/control/control.hpp"
#include "devices/plan/compile/program.hpp"
#include "devices/plan/execute/plan_execution.hpp"

namespace troupe {

void PlanExecution::start_branch(const Plan::Instruction& instruction) {
  const std::span inputs(instruction.inputs);
  const int branch =
      choose_branch(Control::kind_of(instruction.node.op), tensors_of(inputs.first(1))[0],
                    static_cast<int>(instruction.bodies.size()));
  start_body(instruction, branch, tensors_of(inputs.subspan(1)));
}

void PlanExecution::start_test(const Plan::Instruction& instruction, std::vector<Tensor> values) {
  start_body(instruction, 0, values);
  nested_.tested = std::move(values);
}

void PlanExecution::start_body(const Plan::Instruction& instruction, int index,
                               std::vector<Tensor> arguments) {
  JitFunction& programs = *instruction.bodies[index];
  auto body = std::ranges::find(bodies_, &programs, &Body::programs);
  if (body == bodies_.end()) body = bodies_.insert(body, {&programs});
  const auto fits = [](const Tensor& tensor, const TensorType& type) {
    return tensor.dtype() == type.dtype && tensor.shape() == type.shape;
  };
  if (body->run && std::ranges::equal(arguments, body->arguments, fits)) {
    body->run->arguments_ = std::move(arguments);
    body->run->next_ = 0;
  } else {
    JitFunction::Key key;
    body->arguments.clear();
    auto is_shape = instruction.shape_arguments.end() - std::ssize(arguments);
    for (const Tensor& argument : arguments) {
      key.push_back({body->arguments.emplace_back(type_of(argument))});
      if (!*is_shape++) continue;
      Fingerprinter value;
      value.add_values(argument);
      key.back().shape_constant = value.finish();
    }
    auto plan = programs.find_or_build(std::move(key), arguments, false)->parts.front().plan;
    body->run = std::make_unique<PlanExecution>(std::move(plan), std::move(arguments));
    body->run->is_repeated_ = is_repeated_ || instruction.kind == Plan::Instruction::Kind::loop;
  }
  nested_.body = body->run.get();
}

std::optional<PlanExecution::Yield> PlanExecution::continue_body(
    const Plan::Instruction& instruction, TimeSlice& slice) {
  Yield stop = nested_.body->proceed(slice);
  auto* finished = std::get_if<Finished>(&stop);
  if (finished == nullptr) return stop;

  std::optional<std::vector<Tensor>> tested = std::exchange(nested_, {}).tested;
  std::vector<Tensor>& results = finished->results;
  if (instruction.kind != Plan::Instruction::Kind::loop) {
    store_outputs(instruction, results);
  } else if (!tested) {
    start_test(instruction, std::move(results));
  } else {
    if (results.size() > 1) tested->assign(results.begin() + 1, results.end());
    if (is_true(results[0])) {
      start_body(instruction, 1, std::move(*tested));
    } else {
      store_outputs(instruction, *tested);
    }
  }
  if (nested_.body == nullptr && !is_repeated_) bodies_.clear();
  return {};
}

}  // namespace troupe
