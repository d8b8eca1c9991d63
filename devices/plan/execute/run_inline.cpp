#include "devices/plan/execute/run_inline.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "devices/plan/execute/plan_execution.hpp"

namespace troupe {

bool is_inexpensive(const Program& program) {
  return program.parts.size() == 1 && program.parts[0].plan->is_inexpensive;
}

bool is_inexpensive(const BoundCall& invocation) {
  if (!is_inexpensive(*invocation.program)) return false;
  Device& device = *invocation.program->parts[0].plan->device;
  return std::ranges::all_of(invocation.arguments, [&](const Tensor& argument) {
    const DeviceStream* queue = stream_of(argument);
    return queue == nullptr || queue == device.stream();
  });
}

std::vector<Tensor> run_inline(BoundCall& invocation) {
  PlanExecution run(invocation.program->parts[0].plan, std::move(invocation.arguments));
  StepState step;
  PlanExecution::Yield stop = run.advance(step);
  while (std::holds_alternative<PlanExecution::Paused>(stop)) stop = run.advance(step);
  return std::move(std::get<PlanExecution::Finished>(stop).results);
}

}  // namespace troupe
