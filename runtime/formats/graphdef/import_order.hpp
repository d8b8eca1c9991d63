#pragma once

#include <string>
#include <vector>

#include "troupe_graph.pb.h"

namespace troupe {

using SourceNodes = google::protobuf::RepeatedPtrField<schema::Node>;

/// What a node does in TensorFlow 1's control flow.
enum class FlowRole : std::uint8_t { none, fork, merge, enter, exit, next_iteration, condition };

FlowRole flow_role(std::string_view op);

/// An order in which to import nodes, and the loop that each belongs to.
struct ImportOrder {
  static constexpr int max_loop_depth = 32;

  /// A loop. Frame 0 is all that lies outside loops.
  struct Frame {
    std::string name;
    int parent = 0;
    int depth = 0;
    std::vector<int> exits;
  };

  /// Each node comes after its inputs, NextIterations apart. The number of nodes plus f stands for
  /// the end of frame f, which comes after all within it and before its Exits.
  std::vector<int> steps;
  std::vector<Frame> frames{1};
  /// For each node, the frame in which its outputs are.
  std::vector<int> frame_of;
};

/// Orders the `needed` nodes, which are sorted. `sources` has the nodes that each one reads.
ImportOrder order_nodes(const SourceNodes& nodes, const std::vector<int>& needed,
                        std::vector<std::vector<int>> sources);

}  // namespace troupe
