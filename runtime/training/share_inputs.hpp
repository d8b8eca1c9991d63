#pragma once

#include "actors/training/share.hpp"
#include "messages/graph/graph.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// Appends the `share_inputs` to a step and its signature.
Graph with_share_inputs(const Graph& step, Signature& signature);

/// Adds ops to a graph, all under one name.
class Emitter {
 public:
  Emitter(Graph& graph, std::string name) : graph_(&graph), name_(std::move(name)) {}

  Value operator()(std::string op, std::vector<Value> inputs, Attributes attributes = {}) const;
  Value constant(const Tensor& value) const { return graph_->add_constant(name_, value); }
  Value number(std::int64_t value) const { return constant(Tensor::scalar(value)); }
  Value cast(Value value, DType dtype) const { return (*this)("Cast", {value}, {{"DstT", dtype}}); }
  Value variable(const std::string& name) const;

  /// Reads the member's share. The graph must go through `with_share_inputs`, or be a body in one
  /// that does.
  ShareOf<Value> share() const;
  /// The rows that the member is fed.
  Value rows_fed() const { return (*this)("Maximum", {share().rows, number(1)}); }
  /// What an int64 `count` that grows with those rows would be for the whole batch.
  Value for_whole_batch(Value count) const;

 private:
  Graph* graph_;
  std::string name_;
};

}  // namespace troupe
