#pragma once

#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// Adds the functions and gradients that `graph`, which is locked, lacks. Throws InvalidArgument,
/// and changes nothing, if a name already stands for an op or for something else.
void merge_library(schema::Graph::Library source, TF_Graph& graph);

}  // namespace troupe::c_api
