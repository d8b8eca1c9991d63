#pragma once

#include <map>
#include <string>

#include "messages/graph.hpp"

namespace troupe {

using VariableValues = std::map<std::string, Tensor>;

/// Functions, with their calls inlined, and the variables that they share. It is all that a node
/// needs of a model.
struct Module {
  std::map<std::string, Graph> functions;
  VariableValues variables;
  /// Set for values that will not be loaded again, and so are not worth a node's remembering.
  bool is_transient = false;
};

}  // namespace troupe
