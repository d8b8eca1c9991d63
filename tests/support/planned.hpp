#pragma once

#include "devices/plan/compile/plan.hpp"
#include "devices/plan/passes/evaluate.hpp"
#include "tests/support/check.hpp"
#include "tests/support/graph_runner.hpp"

namespace troupe::test {

using Names = std::vector<std::string>;

/// A graph under construction, with the inputs that it is to be called with.
struct Planned {
  Value input(const Tensor& value) {
    inputs.push_back(value);
    return graph.add_parameter("input");
  }
  Value constant(const Tensor& value) { return graph.add_constant("constant", value); }
  Value op(const std::string& name, std::vector<Value> operands, Attributes attributes = {}) {
    return graph.add({name, name, std::move(operands), std::move(attributes)});
  }
  Value variable(const std::string& name) { return op("VarHandleOp", {}, {{"shared_name", name}}); }

  std::shared_ptr<BoundFunction> callable() const { return runner.callable(graph, storage); }
  std::shared_ptr<const Plan> plan() const {
    return callable()->bind(inputs).program->parts.at(0).plan;
  }
  Names kernels() const {
    Names ops;
    const auto made = plan();
    for (const auto& instruction : made->instructions) ops.push_back(instruction.node.op);
    return ops;
  }

  /// The plan must give what the nodes give one by one.
  void check_results() {
    std::vector<std::vector<Tensor>> values;
    for (const GraphNode& node : graph.nodes) {
      std::vector<Tensor> operands;
      for (const Value operand : node.inputs) {
        operands.push_back(values[operand.node][operand.output]);
      }
      if (node.op == parameter_op) {
        values.push_back({inputs[parameter_index(node)]});
      } else if (node.op == "Const") {
        values.push_back({node.attributes.get<Tensor>("value")});
      } else {
        StepState step;
        values.push_back(evaluate(node, operands, *runner.placement().target, step).outputs);
      }
    }
    const std::vector<Tensor> outputs = runner.call(callable(), inputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      CHECK_CLOSE(outputs[i], values[graph.results[i].node][graph.results[i].output], 2e-5);
    }
  }

  GraphRunner runner;
  VariableStoragePtr storage = VariableStorage::constant_until_written(floats({1, 2}));
  Graph graph;
  std::vector<Tensor> inputs;
};

}  // namespace troupe::test
