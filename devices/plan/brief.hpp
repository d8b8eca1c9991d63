#pragma once

#include <vector>

#include "devices/plan/callable.hpp"

// Programs that end sooner than a step could be told of them, or anything could cancel them.
namespace troupe {

bool is_brief(const Program& program);
/// Runs a brief program to its end on this thread, and returns its results.
std::vector<Tensor> run_brief(Invocation& invocation);

}  // namespace troupe
