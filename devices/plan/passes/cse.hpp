#pragma once

#include "messages/graph/graph.hpp"

namespace troupe {

/// Common subexpression elimination. Optimizers repeat their step-size arithmetic per variable.
Graph eliminate_common_subexpressions(const Graph& graph);

}  // namespace troupe
