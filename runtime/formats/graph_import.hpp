#pragma once

#include <string>
#include <vector>

#include "messages/graph.hpp"
#include "troupe_graph.pb.h"

// From TensorFlow's graphs, whose edges are names, to Troupe's. Calls stay calls.
namespace troupe {

/// A part of a top-level graph. Tensors are named "node:0".
struct Subgraph {
  /// These become the parameters.
  std::vector<std::string> feeds;
  /// These become the results.
  std::vector<std::string> fetches;
  /// Nodes that run for their effects.
  std::vector<std::string> targets;
};

Graph import_subgraph(const schema::Graph& graph, const Subgraph& subgraph);
Graph import_function(const schema::Function& function);

}  // namespace troupe
