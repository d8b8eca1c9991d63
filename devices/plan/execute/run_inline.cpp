#include "devices/plan/execute/run_inline.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "devices/plan/execute/plan_execution.hpp"

namespace troupe {

bool is_inexpensive(const Program& program) {
  return program.parts.size() == 1 && program.parts[0].plan->is_inexpensive;
}

bool is_inexpensive(const BoundCall& call) {
  if (!is_inexpensive(*call.program)) return false;
  Device& device = *call.program->parts[0].plan->device;
  return std::ranges::all_of(call.arguments, [&](const Tensor& argument) {
    const DeviceStream* stream = stream_of(argument);
    return stream == nullptr || stream == device.stream();
  });
}

std::vector<Tensor> run_inline(BoundCall& call) {
  PlanExecution run(call.program->parts[0].plan, std::move(call.arguments));
  StepState step;
  PlanExecution::Yield yield = run.advance(step);
  while (std::holds_alternative<PlanExecution::Paused>(yield)) yield = run.advance(step);
  return std::move(std::get<PlanExecution::Finished>(yield).results);
}

}  // namespace troupe
