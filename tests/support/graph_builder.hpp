#pragma once

#include "devices/plan/compile/plan.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {

struct Builder {
  explicit Builder(int parameters) {
    for (int i = 0; i < parameters; ++i) in.push_back(graph.add_parameter("input"));
  }

  Value number(int value) { return graph.add_constant("number", Tensor::scalar(value)); }
  Value op(const std::string& name, std::vector<Value> inputs, Attributes attributes = {}) {
    return graph.add({name, name, std::move(inputs), std::move(attributes)});
  }
  GraphPtr returning(std::vector<Value> results) {
    graph.results = std::move(results);
    return std::make_shared<const Graph>(graph);
  }
  Value empty_list(DType dtype) {
    return op("EmptyTensorList", {number(-1), number(-1)}, {{"element_dtype", dtype}});
  }
  /// Repeats `step` while the first value is below `count`, and returns the second.
  Value loop(int count, const GraphPtr& step, std::vector<Value> values) {
    Builder test(step->parameters);
    const GraphPtr cond = test.returning({test.op("Less", {test.in[0], test.number(count)})});
    return {op("While", std::move(values), {{"cond", cond}, {"body", step}}).node, 1};
  }
  Value next() { return op("AddV2", {in[0], number(1)}); }

  Graph graph;
  std::vector<Value> in;
};

inline std::shared_ptr<const Plan> plan_after_call(const Graph& graph,
                                                   const std::vector<Tensor>& inputs) {
  GraphRunner runner;
  const auto function = runner.callable(graph);
  runner.call(function, inputs);
  return function->bind(inputs).program->parts[0].plan;
}

}  // namespace troupe::test
