#pragma once

#include "runtime/training/dependences.hpp"

namespace troupe {

/// Makes a step that was written for equal shares right for any. Each member counts in an average
/// over the group by its rows, and one without rows adds nothing to a sum. Where the step itself
/// scales by the group's size, it gets the number of shares like its own that would fill the batch.
Graph weight_by_rows(const Graph& graph, const Dependences& dependences);

}  // namespace troupe
