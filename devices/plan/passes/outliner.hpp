#pragma once

#include <vector>

#include "devices/function_ref.hpp"
#include "messages/graph.hpp"

namespace troupe {

/// A new order for a graph's nodes, in which some form groups. A group runs where it is closed.
class Outliner {
 public:
  explicit Outliner(const Graph& graph) : graph_(&graph), group_of_(graph.nodes.size(), alone) {}

  /// Lets the node run on its own, before the open group.
  void pass(int node) { steps_.push_back({node}); }
  /// Adds the node to the open group, opening one if there is none.
  void join(int node);
  void close();
  bool is_in_open_group(int node) const { return group_of_[node] == groups_; }

  /// Makes a node that runs `body` on `arguments`, for the group whose first member is `first`. It
  /// may move from both.
  using Wrap = FunctionRef<GraphNode(int first, Graph& body, std::vector<Value>& arguments)>;

  /// The graph with one node for each group. `wrap` works with the values of the old graph, and may
  /// add inputs that belong to no group. If `copies_constants`, bodies get their own.
  Graph outline(bool copies_constants, Wrap wrap);

 private:
  static constexpr int alone = -1;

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
  /// Each is one node, or a group's members.
  std::vector<std::vector<int>> steps_;
};

}  // namespace troupe
