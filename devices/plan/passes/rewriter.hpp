#pragma once

#include <span>
#include <vector>

#include "messages/graph.hpp"

namespace troupe {

/// Builds a new graph from an old one, node by node, and remembers what became of each value.
class Rewriter {
 public:
  explicit Rewriter(const Graph& source);

  Graph& target() { return target_; }
  const Graph& target() const { return target_; }

  /// What stands for the old `value`. Throws if its node has no such output.
  Value translate(Value value) const;
  /// Old node `index`, reading the new values.
  GraphNode translated(int index) const;

  /// Lets `node` stand for old node `index`, output for output.
  void emit(int index, GraphNode node);
  /// Lets new node `node` stand for old node `index`, output for output.
  void forward(int index, int node);
  /// Lets `values` stand for the outputs of old node `index`.
  void replace(int index, std::vector<Value> values);

  /// The new graph with the old one's results appended to its own, and without dead nodes.
  Graph finish();

 private:
  struct Replacement {
    int node = -1;
    std::vector<Value> values;
  };

  const Graph* source_;
  Graph target_;
  std::vector<Replacement> replacements_;
};

/// Drops the nodes that neither a result nor a side effect needs. Unknown ops stay.
Graph prune(Graph graph);

/// Appends the nodes of `callee` to `target`, reading `arguments`, and returns its results there.
std::vector<Value> splice(const Graph& callee, std::span<const Value> arguments, Graph& target);

/// A Reshape of `value` with its type, to be added to `graph`, which gets its dimensions.
GraphNode reshape_node(Graph& graph, std::string name, Value value, const Shape& shape);

/// How many inputs and results read each node.
std::vector<int> count_readers(const Graph& graph);

}  // namespace troupe
