#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/graph/graph.hpp"

namespace troupe {

/// The variables that a function reads, writes and returns, by name.
struct VariableUse {
  std::vector<std::string> reads;
  /// Sorted by name.
  std::vector<std::string> writes;
  /// The variables that it returns, by position among its results.
  std::map<int, std::string> returned;

  /// Throws Unimplemented if the function returns a variable.
  void require_none_returned() const;
};

/// A graph without variable ops. The values that it reads are extra parameters, after its own, and
/// the values that it writes are extra results, before its own. No variable changes until the
/// caller stores those results, which makes a call all-or-nothing. Variables that the function
/// returns are left out of the results.
struct FunctionalGraph {
  Graph graph;
  VariableUse variables;
};

/// Rewrites variable ops as parameters and results, and removes identities. It recurses into the
/// bodies of If, Case and While.
FunctionalGraph functionalize(const Graph& graph);

/// The variable that a VarHandleOp stands for.
std::string variable_name(const GraphNode& handle);
GraphNode variable_handle(const std::string& name, std::string device = {});

/// Replaces the given parameters of `graph` by VarHandleOps, and renumbers the others.
Graph bind_variables(const Graph& graph, const std::map<int, GraphNode>& handles);

}  // namespace troupe
