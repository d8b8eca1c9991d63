#pragma once

#include <vector>

#include "messages/graph/graph.hpp"
#include "messages/support/function_ref.hpp"

namespace troupe {

/// Moves groups of a graph's nodes into bodies of their own, the reverse of inlining. The caller
/// visits the nodes in order. Each group runs at the point where it was closed.
class Outliner {
 public:
  explicit Outliner(const Graph& graph)
      : graph_(&graph), group_of_(graph.nodes.size(), ungrouped) {}

  /// Keeps the node in the outer graph, ahead of the open group.
  void pass(int node) { order_.push_back({node}); }
  /// Adds the node to the open group, opening one if there is none.
  void join(int node);
  void close();
  bool is_in_open_group(int node) const { return group_of_[node] == groups_; }

  /// Makes the node that runs `body` on `arguments`, for the group whose first member is `first`.
  /// It may move from `body` and `arguments`.
  using Wrap = FunctionRef<GraphNode(int first, Graph& body, std::vector<Value>& arguments)>;

  /// Returns the graph with one node for each group. `wrap` works with values of the old graph, and
  /// may add inputs that belong to no group. If `copies_constants`, constants are copied into the
  /// bodies instead of being passed.
  Graph outline(bool copies_constants, Wrap wrap);

 private:
  static constexpr int ungrouped = -1;

  struct Body {
    Graph graph;
    std::vector<Value> arguments;
  };

  /// By group, the values that are read outside it, sorted.
  std::vector<std::vector<Value>> find_exports() const;
  Body extract(const std::vector<int>& members, const std::vector<Value>& exports,
               bool copies_constants) const;

  const Graph* graph_;
  std::vector<int> group_of_;
  int groups_ = 0;
  std::vector<int> open_;
  /// The new order. Each entry is a single node, or the members of a group.
  std::vector<std::vector<int>> order_;
};

}  // namespace troupe
