#pragma once

#include "messages/graph/graph.hpp"

namespace troupe {

/// Rewrites each float32 batch norm with constant statistics as a Mul and an AddV2, which fuse with
/// their neighbours. Returns nothing if the graph has no batch norm. A 16-bit batch norm is
/// rewritten only `with_halves` and after a convolution, because unfused the two ops would round
/// twice.
std::optional<Graph> lower_batch_norms(const Graph& graph, bool with_halves);

}  // namespace troupe
