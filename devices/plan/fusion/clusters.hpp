#pragma once

#include <optional>
#include <set>
#include <vector>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// What a device can compute in one pass over memory.
struct ChainRules {
  /// For a node with types and one output.
  bool (*is_fusible)(const Operation& op);
  /// The op, inputs and attributes of a node that computes `members`, and has one output for each
  /// of `outputs`. Nothing if they are too many. All positions and values are those of `graph`.
  std::optional<GraphNode> (*fuse)(const Graph& graph, const std::set<int>& members,
                                   const std::vector<int>& outputs);
};

/// Joins connected fusible nodes of one shape.
Graph join_chains(const Graph& graph, const ChainRules& rules);

}  // namespace troupe
