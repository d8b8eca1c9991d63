#pragma once

#include <span>

#include "messages/graph.hpp"

namespace troupe {

/// For each value of a While, whether every iteration leaves it as it is.
std::vector<bool> find_invariants(const GraphNode& loop);

/// Copies the constants among a control node's arguments, which are in `graph`, into its bodies, so
/// that they are folded and packed once there. A loop's must be invariant.
void sink_constants(GraphNode& node, const Graph& graph);
/// The same with `constants`, of which there is one or null for each of the node's inputs.
void sink_constants(GraphNode& node, std::span<const Tensor* const> constants);

/// For each input of a control node, whether it is a small shape constant that its bodies are
/// specialised to.
std::vector<bool> find_shape_arguments(const GraphNode& node, const Graph& graph);

}  // namespace troupe
