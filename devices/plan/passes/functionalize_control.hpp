#pragma once

#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// An If or While whose bodies take and return the values of the variables that they use.
struct FunctionalControl {
  /// The node without its variable inputs. The caller must append the values of `variables.reads`.
  /// Its outputs are the original's, less the returned variables, and then the new values of
  /// `variables.writes`.
  GraphNode node;
  VariableUse variables;
  /// How many outputs the original has.
  int outputs = 0;
  /// The VarHandleOps that were among its inputs, by their variables' names.
  std::map<std::string, GraphNode> handles;
};

/// Functionalizes the bodies of `node`, whose inputs are values of `graph`.
FunctionalControl functionalize_control(GraphNode node, const Graph& graph);

}  // namespace troupe
