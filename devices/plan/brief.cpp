#include "devices/plan/brief.hpp"

#include <algorithm>

#include "devices/plan/run.hpp"
#include "devices/work_queue.hpp"

namespace troupe {

bool is_brief(const Program& program) {
  return program.parts.size() == 1 && program.parts[0].plan->is_brief;
}

bool is_brief(const Invocation& invocation) {
  if (!is_brief(*invocation.program)) return false;
  Device& device = *invocation.program->parts[0].plan->device;
  return std::ranges::all_of(invocation.arguments, [&](const Tensor& argument) {
    const WorkQueue* queue = queue_of(argument);
    return queue == nullptr || queue == device.queue();
  });
}

std::vector<Tensor> run_brief(Invocation& invocation) {
  Run run(invocation.program->parts[0].plan, std::move(invocation.arguments));
  StepState step;
  Run::Stop stop = run.advance(step);
  while (std::holds_alternative<Run::Paused>(stop)) stop = run.advance(step);
  return std::move(std::get<Run::Finished>(stop).results);
}

}  // namespace troupe
