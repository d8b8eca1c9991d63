#pragma once

#include <optional>
#include <set>
#include <vector>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// Which elementwise ops a device can compute in one pass over memory.
struct ChainRules {
  /// Called only for nodes with types and one output.
  bool (*is_fusible)(const Operation& op);
  /// Returns the op, inputs and attributes of a node that computes `members`, with one output for
  /// each of `outputs`, or nothing if the chain is too large. All indices and values are those of
  /// `graph`.
  std::optional<GraphNode> (*fuse)(const Graph& graph, const std::set<int>& members,
                                   const std::vector<int>& outputs);
};

/// Fuses each connected chain of fusible nodes that have the same shape.
Graph join_chains(const Graph& graph, const ChainRules& rules);

}  // namespace troupe
