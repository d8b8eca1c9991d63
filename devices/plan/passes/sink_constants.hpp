#pragma once

#include <span>

#include "messages/graph/graph.hpp"

namespace troupe {

/// For each value of a While, whether every iteration leaves it as it is.
std::vector<bool> find_invariants(const GraphNode& loop);

/// Copies the constant arguments of a control flow node into its bodies, so that they are folded
/// and packed once there. For a loop, only invariant arguments are copied. The node's inputs are
/// values of `graph`.
void sink_constants(GraphNode& node, const Graph& graph);
/// Copies `constants` into the bodies. It has one entry, possibly null, for each of the node's
/// inputs.
void sink_constants(GraphNode& node, std::span<const Tensor* const> constants);

/// For each input of a control flow node, whether it is a small shape constant that the bodies are
/// specialised to.
std::vector<bool> find_shape_arguments(const GraphNode& node, const Graph& graph);

}  // namespace troupe
