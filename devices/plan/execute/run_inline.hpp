#pragma once

#include <vector>

#include "devices/plan/execute/bound_function.hpp"

// JitFunction that end sooner than a step could be told of them, or anything could cancel them.
namespace troupe {

bool is_inexpensive(const Program& program);
/// Not if it would have to wait for an argument that another accelerator computes.
bool is_inexpensive(const BoundCall& invocation);
/// Runs a brief program to its end on this thread, and returns its results. An accelerator has only
/// queued their kernels.
std::vector<Tensor> run_inline(BoundCall& invocation);

}  // namespace troupe
