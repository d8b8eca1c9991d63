#pragma once

#include <map>

#include "messages/graph/graph.hpp"

namespace troupe {

/// Moves TensorFlow 1's reference variables from the inputs of an If or While into its bodies, so
/// that the bodies can assign them and see each other's writes. A loop value that is merely
/// initialised from a variable stays an input. Returns the references that a loop outputs, by
/// output position. `node`'s inputs are values of `graph`, which is being functionalized.
std::map<int, Value> inline_ref_variables(GraphNode& node, Graph& graph);

}  // namespace troupe
