#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

namespace troupe {

/// What a context has recorded while it was collecting.
struct RunMetadata {
  struct Node {
    std::string name;
    std::string op;
    /// As "name:output".
    std::vector<std::string> inputs;
  };
  using Nodes = std::vector<Node>;

  /// One function, as it was instantiated for one set of inputs.
  struct Graphs {
    std::string function;
    /// With calls inlined, and variables as parameters.
    Nodes original;
    /// With constants and shapes folded, and duplicates merged.
    Nodes optimised;
    /// By the full name of each device.
    std::map<std::string, Nodes> partitions;
  };

  /// One run of one kernel. A fused kernel has the name of one of its nodes.
  struct NodeStats {
    std::string node;
    std::string op;
    std::string device;
    std::chrono::steady_clock::time_point start;
    std::chrono::nanoseconds duration{};
  };

  std::vector<Graphs> graphs;
  std::vector<NodeStats> node_stats;
  /// The entries of either list that did not fit its bound.
  std::size_t dropped = 0;
};

}  // namespace troupe
