#pragma once

#include <boost/container/small_vector.hpp>
#include <span>

#include "runtime/c_api/graph/graph.hpp"
#include "runtime/formats/graphdef/graph_import.hpp"

namespace troupe::c_api {

/// The feeds, fetches and targets of a run, all within one graph.
class RunEndpoints {
 public:
  struct Hash {
    std::size_t operator()(const RunEndpoints& endpoints) const;
  };

  /// An operation of another graph stands for the one of its name, as in TensorFlow.
  RunEndpoints(TF_Graph& graph, std::span<const TF_Output> feeds,
               std::span<const TF_Output> fetches, std::span<const TF_Operation* const> targets);

  std::size_t fetch_count() const { return fetches_.size(); }
  /// The results of `subgraph()`: the fetches, and then the values of targets.
  int result_count() const;
  /// Throws InvalidArgument unless each feed's value has its dtype.
  void check_feeds(std::span<const Tensor> values) const;
  /// Throws InvalidArgument if a tensor is fed twice or also fetched, or if nothing is to run.
  Subgraph subgraph() const;

  friend bool operator==(const RunEndpoints&, const RunEndpoints&) = default;

 private:
  using Port = std::pair<const TF_Operation*, int>;

  boost::container::small_vector<Port, 4> feeds_;
  boost::container::small_vector<Port, 4> fetches_;
  boost::container::small_vector<const TF_Operation*, 2> targets_;
};

}  // namespace troupe::c_api
