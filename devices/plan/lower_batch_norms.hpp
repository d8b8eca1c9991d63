#pragma once

#include "messages/graph.hpp"

namespace troupe {

/// Writes each float32 batch norm whose statistics are constant as a Mul and an AddV2, which fuse
/// with what surrounds them. Nothing if the graph has no batch norm.
std::optional<Graph> lower_batch_norms(const Graph& graph);

}  // namespace troupe
