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
  /// Set for a training job's replica. A node does not cache its values, which will not be loaded
  /// again, and does not finish draining until the job has had the chance to fetch them.
  bool is_training_state = false;
};

}  // namespace troupe
