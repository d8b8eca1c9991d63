// How a run goes through a node with bodies: each is a run of its own, within the caller's turn.

#include <utility>

#include "devices/ops/control.hpp"
#include "devices/plan/program.hpp"
#include "devices/plan/run.hpp"

namespace troupe {

void Run::start_branch(const Plan::Instruction& instruction) {
  const std::span inputs(instruction.inputs);
  const int branch =
      choose_branch(Control::kind_of(instruction.node.op), tensors_of(inputs.first(1))[0],
                    static_cast<int>(instruction.bodies.size()));
  start_body(*instruction.bodies[branch], tensors_of(inputs.subspan(1)));
}

void Run::start_test(const Plan::Instruction& instruction, std::vector<Tensor> values) {
  start_body(*instruction.bodies[0], values);
  nested_.tested = std::move(values);
}

void Run::start_body(Programs& body, std::vector<Tensor> arguments) {
  Programs::Key key;
  key.reserve(arguments.size());
  for (const Tensor& argument : arguments) key.push_back({type_of(argument)});
  auto plan = body.find_or_build(std::move(key), arguments, false)->parts.front().plan;
  nested_.body = std::make_unique<Run>(std::move(plan), std::move(arguments));
}

std::optional<Run::Stop> Run::continue_body(const Plan::Instruction& instruction, Turn& turn) {
  Stop stop = nested_.body->proceed(turn);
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
      start_body(*instruction.bodies[1], std::move(*tested));
    } else {
      store_outputs(instruction, *tested);
    }
  }
  return {};
}

}  // namespace troupe
