#include "devices/plan/brief.hpp"

#include "devices/plan/run.hpp"

namespace troupe {

bool is_brief(const Program& program) {
  return program.parts.size() == 1 && program.parts[0].plan->is_brief;
}

std::vector<Tensor> run_brief(Invocation& invocation) {
  Run run(invocation.program->parts[0].plan, std::move(invocation.arguments));
  StepState step;
  Run::Stop stop = run.advance(step);
  while (std::holds_alternative<Run::Paused>(stop)) stop = run.advance(step);
  return std::move(std::get<Run::Finished>(stop).results);
}

}  // namespace troupe
