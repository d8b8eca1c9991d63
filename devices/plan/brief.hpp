#pragma once

#include <vector>

#include "devices/plan/callable.hpp"

// Programs that end sooner than a step could be told of them, or anything could cancel them.
namespace troupe {

bool is_brief(const Program& program);
/// Not if it would have to wait for an argument that another accelerator computes.
bool is_brief(const Invocation& invocation);
/// Runs a brief program to its end on this thread, and returns its results. An accelerator has only
/// queued their kernels.
std::vector<Tensor> run_brief(Invocation& invocation);

}  // namespace troupe
