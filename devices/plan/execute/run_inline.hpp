#pragma once

#include <vector>

#include "devices/plan/execute/bound_function.hpp"

// Runs inexpensive programs on the calling thread. They finish sooner than a step could be started,
// or a cancellation could reach them.
namespace troupe {

bool is_inexpensive(const Program& program);
/// Also false if an argument is on another GPU, whose kernels it would have to wait for.
bool is_inexpensive(const BoundCall& call);
/// Runs an inexpensive program to completion, and returns its results. On a GPU, their kernels have
/// only been queued.
std::vector<Tensor> run_inline(BoundCall& call);

}  // namespace troupe
