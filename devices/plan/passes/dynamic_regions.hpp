#pragma once

#include "messages/graph/graph.hpp"

namespace troupe {

/// Finds the nodes of a specialised graph that lack types only because their inputs' shapes depend
/// on data. Each sequence of them is outlined as a dynamic region: a body that is compiled at run
/// time, for the shapes that it then receives.
Graph outline_dynamic_regions(Graph graph);

}  // namespace troupe
