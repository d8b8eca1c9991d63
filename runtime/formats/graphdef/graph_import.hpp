#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/graph/graph.hpp"
#include "runtime/formats/graphdef/import_order.hpp"
#include "troupe_graph.pb.h"

// Converts TensorFlow's graphs, whose edges are names, to Troupe's. Calls stay calls, and
// TensorFlow 1's branches and loops become If and While.
namespace troupe {

/// A part of a top-level graph. Tensors are named "node:0".
struct Subgraph {
  /// The tensors that become the parameters.
  std::vector<std::string> feeds;
  /// The tensors that become the results.
  std::vector<std::string> fetches;
  /// Nodes that run for their effects.
  std::vector<std::string> targets;
  /// Outputs of targets that become further results. In a branch that is not taken, their values
  /// are arbitrary.
  std::vector<std::string> optional_fetches;
};

/// The positions of the outputs of each function in a library, by their names. A node whose op is
/// a function's name needs them.
using FunctionOutputs = std::map<std::string, std::map<std::string, int, std::less<>>>;

FunctionOutputs function_outputs(const schema::Graph& graph);

/// With an `owner` that keeps `graph` alive and unchanged, constants use its bytes in place.
Graph import_subgraph(const schema::Graph& graph, const Subgraph& subgraph,
                      std::shared_ptr<const void> owner = {});
SourceNodes nodes_of(const schema::Function& function);

/// A model's devices are those of the machine that saved it, so most importers drop them.
enum class NodeDevices : std::uint8_t { dropped, kept };

/// Throws Unimplemented if an attribute of `nodes` is a placeholder.
Graph import_function(const schema::Function& function, const SourceNodes& nodes,
                      const FunctionOutputs& library = {},
                      NodeDevices devices = NodeDevices::dropped);

}  // namespace troupe
