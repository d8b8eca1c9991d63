#pragma once

#include "messages/graph/graph.hpp"
#include "troupe/saved_model.hpp"

namespace troupe {

/// One member's rows of a batch. `Number` is an integer, or an int64 scalar of a graph.
template <class Number>
struct ShareOf {
  Number first;
  /// 0 if the batch has fewer rows than there are members. Such a member is fed one row all the
  /// same, because a mean over none is NaN, and what it computes counts for nothing.
  Number rows;
  Number batch_rows;
  Number members;
};
using Share = ShareOf<std::int64_t>;

/// Shares differ by one row at most.
Share share_of(std::int64_t batch_rows, std::int64_t rank, std::int64_t members);

// A step learns its share from further inputs. They are empty, and hold the numbers in their
// shapes, so that the numbers are constants in each plan.

NamedTensors inputs_for(const Share& share);
/// Appends those inputs to a step and its signature.
Graph with_share_inputs(const Graph& step, Signature& signature);
/// The variable through which those inputs reach the bodies of If and While.
inline constexpr const char* share_variable = "__troupe_share";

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
