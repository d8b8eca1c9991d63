#pragma once

#include <string>
#include <vector>

#include "messages/graph.hpp"

namespace troupe {

/// A function that touches no variable. The values that it read are further parameters, after its
/// own, and the values that it wrote are further results, before its own. Nothing changes until
/// someone stores those, which is what makes a call all-or-nothing.
struct PureFunction {
  Graph graph;
  std::vector<std::string> reads;
  std::vector<std::string> writes;
};

/// Removes variable ops and identities.
PureFunction purify(const Graph& graph);

/// The variable that a VarHandleOp stands for.
std::string variable_name(const GraphNode& handle);

}  // namespace troupe
