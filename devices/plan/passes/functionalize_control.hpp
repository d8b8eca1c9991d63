#pragma once

#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// An If or While whose bodies take and return the values of the variables that they use.
struct FunctionalControl {
  /// Without the inputs that were variables. The values of `variables.reads` must be appended. Its
  /// outputs are the original's, less the returned variables, and then those of `variables.writes`.
  GraphNode node;
  VariableUse variables;
  /// How many outputs the original has.
  int outputs = 0;
  /// The VarHandleOps that were among its inputs, by their variables' names.
  std::map<std::string, GraphNode> handles;
};

/// `node`'s inputs are in `graph`.
FunctionalControl functionalize_control(GraphNode node, const Graph& graph);

}  // namespace troupe
