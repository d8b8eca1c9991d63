#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/graph.hpp"

namespace troupe {

/// What a function does with variables.
struct VariableUse {
  std::vector<std::string> reads;
  /// Sorted.
  std::vector<std::string> writes;
  /// The variables that it returns, by position among its results.
  std::map<int, std::string> returned;

  /// Throws Unimplemented, for callers that take tensors only.
  void require_none_returned() const;
};

/// A function that touches no variable. The values that it read are further parameters, after its
/// own, and the values that it wrote are further results, before its own. Nothing changes until
/// someone stores those, which is what makes a call all-or-nothing. Returned variables are left out
/// of its results.
struct FunctionalGraph {
  Graph graph;
  VariableUse variables;
};

/// Removes variable ops and identities, within the bodies of If and While too.
FunctionalGraph functionalize(const Graph& graph);

/// The variable that a VarHandleOp stands for.
std::string variable_name(const GraphNode& handle);
GraphNode variable_handle(const std::string& name, std::string device = {});

/// `graph` with a VarHandleOp in the place of some parameters. The others close ranks.
Graph bind_variables(const Graph& graph, const std::map<int, GraphNode>& handles);

}  // namespace troupe
