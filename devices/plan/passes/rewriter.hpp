#pragma once

#include <span>
#include <vector>

#include "messages/graph/graph.hpp"

namespace troupe {

/// Builds a new graph from an old one, node by node, and remembers what became of each value.
class Rewriter {
 public:
  explicit Rewriter(const Graph& source);

  Graph& target() { return target_; }
  const Graph& target() const { return target_; }

  /// The new value that replaces the old `value`. Throws if its node has no such output.
  Value translate(Value value) const;
  /// A copy of old node `index` whose inputs are the new values.
  GraphNode translated(int index) const;

  /// Adds `node` as the replacement of old node `index`.
  void emit(int index, GraphNode node);
  /// Makes the existing new node `node` the replacement of old node `index`.
  void forward(int index, int node);
  /// Makes `values` the replacements of old node `index`'s outputs.
  void replace(int index, std::vector<Value> values);

  /// Appends the translated results to the new graph, prunes it and returns it.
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

/// Replaces each graph among the attributes of `node` by a copy that `edit` has changed.
void edit_bodies(GraphNode& node, const std::function<void(Graph&)>& edit);

/// Appends the nodes of `callee` to `target`, reading `arguments`, and returns its results there.
std::vector<Value> splice(const Graph& callee, std::span<const Value> arguments, Graph& target);

/// Returns a typed Reshape of `value` for the caller to add. Its shape constant is added to
/// `graph`.
GraphNode reshape_node(Graph& graph, std::string name, Value value, const Shape& shape);

/// How many inputs and results read each node.
std::vector<int> count_readers(const Graph& graph);

}  // namespace troupe
