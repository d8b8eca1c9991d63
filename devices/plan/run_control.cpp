// How a run goes through an If or a While: each body is a run of its own, within the caller's turn.

#include <utility>

#include "devices/ops/control.hpp"
#include "devices/plan/program.hpp"
#include "devices/plan/run.hpp"

namespace troupe {

void Run::start_branch(const Plan::Instruction& instruction) {
  const std::span inputs(instruction.inputs);
  const bool holds = is_true(tensors_of(inputs.first(1))[0]);
  start_body(*instruction.bodies[holds ? 0 : 1], tensors_of(inputs.subspan(1)));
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

  Nested ended = std::exchange(nested_, {});
  if (instruction.kind == Plan::Instruction::Kind::branch) {
    store_outputs(instruction, finished->results);
  } else if (!ended.tested) {
    start_test(instruction, std::move(finished->results));
  } else if (is_true(finished->results[0])) {
    start_body(*instruction.bodies[1], std::move(*ended.tested));
  } else {
    store_outputs(instruction, *ended.tested);
  }
  return {};
}

}  // namespace troupe
