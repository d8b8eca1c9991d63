#pragma once

#include <span>

#include "runtime/c_api/graph/graph.hpp"

namespace troupe::c_api {

/// Adds operations and functions to a locked graph, and removes them again unless it is committed.
class GraphEdit {
 public:
  explicit GraphEdit(TF_Graph& graph);
  GraphEdit(const GraphEdit&) = delete;
  GraphEdit& operator=(const GraphEdit&) = delete;
  ~GraphEdit();

  /// Completes the node's attributes, and checks it against its op's signature. `inputs` are the
  /// tensors that it names. One that has no operation yet is left for the caller to set and check.
  /// The node does not yet name its `control_inputs`, which may have duplicates.
  TF_Operation& add(schema::Node node, std::vector<TF_Output> inputs,
                    std::span<TF_Operation* const> control_inputs);
  void commit();

 private:
  TF_Graph* graph_;
  /// How many of each the graph keeps.
  int operations_;
  int functions_;
  int gradients_;
  schema::Versions versions_;
  bool is_committed_ = false;
};

}  // namespace troupe::c_api
