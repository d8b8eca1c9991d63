#pragma once

#include <functional>

#include "messages/graph/graph.hpp"

namespace troupe {

/// How a value of a training step depends on the way in which its batch is cut.
struct Dependence {
  /// The value is computed from the member's own rows, or from their number.
  bool on_rows = false;
  /// The value is computed from the result of a collective.
  bool on_collective = false;
  /// The value is the group's size, perhaps as another dtype.
  bool is_group_size = false;
};

/// The dependences of all values of a graph whose rows run along the first axis of its inputs.
class Dependences {
 public:
  /// `graph` must outlive it.
  Dependences(const Graph& graph, const std::vector<Dependence>& parameters,
              bool is_in_loop_over_rows = false);

  Dependence of(Value value) const;
  /// Whether the graph is within a While whose number of rounds depends on the rows.
  bool is_in_loop_over_rows() const { return is_in_loop_over_rows_; }

 private:
  Dependence of_node(const GraphNode& node) const;
  bool takes_later_dimensions(const GraphNode& node) const;

  const Graph* graph_;
  bool is_in_loop_over_rows_;
  std::vector<Dependence> nodes_;
};

using StepPass = std::function<Graph(const Graph&, const Dependences&)>;

/// Applies `pass` to the bodies within `graph`, at any depth, and then to the graph itself.
Graph apply_everywhere(const StepPass& pass, Graph graph, const std::vector<Dependence>& parameters,
                       bool is_in_loop_over_rows = false);

}  // namespace troupe
