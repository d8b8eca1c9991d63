#pragma once

#include "messages/graph.hpp"

namespace troupe {

/// Writes each float32 batch norm whose statistics are constant as a Mul and an AddV2, which fuse
/// with what surrounds them. Nothing if the graph has no batch norm. One of 16 bits is written so
/// only if asked, and only after a convolution, because on their own the two would round twice.
std::optional<Graph> lower_batch_norms(const Graph& graph, bool with_halves);

}  // namespace troupe
