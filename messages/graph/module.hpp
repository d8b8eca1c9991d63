#pragma once

#include <map>
#include <string>

#include "messages/graph/graph.hpp"

namespace troupe {

using VariableValues = std::map<std::string, Tensor>;

/// Functions, with their calls inlined, and the variables that they share. It is all that a node
/// needs of a model.
struct Module {
  std::map<std::string, Graph> functions;
  VariableValues variables;
};

}  // namespace troupe
