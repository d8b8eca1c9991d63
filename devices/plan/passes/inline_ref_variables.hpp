#pragma once

#include <map>

#include "messages/graph.hpp"

namespace troupe {

/// Puts the reference variables among the inputs of an If or While into its bodies, so that those
/// can assign them and see each other's writes. That leaves out a loop's values that only start as
/// a variable's. Returns the references that a loop gives back, by their position among its
/// outputs. `node`'s inputs are in `graph`, which is being functionalized.
std::map<int, Value> embed_references(GraphNode& node, Graph& graph);

}  // namespace troupe
