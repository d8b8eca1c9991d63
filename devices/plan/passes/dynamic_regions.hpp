#pragma once

#include "messages/graph.hpp"

namespace troupe {

/// Gathers the nodes of a specialised graph that lack types only because their inputs do. Each run
/// of them becomes a stage, which is planned for the shapes that turn up, like any other body.
Graph gather_stages(Graph graph);

}  // namespace troupe
