#include "devices/plan/body_constants.hpp"

#include <algorithm>

#include "devices/ops/control.hpp"

namespace troupe {
namespace {

bool returns_parameter(const Graph& body, int result, int parameter) {
  const GraphNode& node = body.nodes[body.results[result].node];
  return node.op == parameter_op && parameter_index(node) == parameter;
}

GraphPtr with_constants(Graph body, const std::vector<const Tensor*>& constants) {
  for (GraphNode& node : body.nodes) {
    const Tensor* constant = node.op == parameter_op ? constants[parameter_index(node)] : nullptr;
    if (constant != nullptr) node = {node.name, "Const", {}, {{"value", *constant}}};
  }
  return std::make_shared<const Graph>(std::move(body));
}

}  // namespace

std::vector<bool> find_invariants(const GraphNode& loop) {
  const Control control = Control::of(loop);
  const Graph& test = control.body(loop, 0);
  const Graph& step = control.body(loop, 1);
  std::vector<bool> invariants(loop.inputs.size());
  for (int i = 0; i < std::ssize(invariants); ++i) {
    invariants[i] = returns_parameter(step, i, i) &&
                    (test.results.size() == 1 || returns_parameter(test, i + 1, i));
  }
  return invariants;
}

void sink_constants(GraphNode& node, const Graph& graph) {
  const Control control = Control::of(node);
  const std::vector<bool> is_fixed =
      control.is_loop() ? find_invariants(node) : std::vector(node.inputs.size(), true);
  std::vector<const Tensor*> constants;
  for (int i = control.first_argument(); i < std::ssize(node.inputs); ++i) {
    constants.push_back(is_fixed[i] ? graph.constant(node.inputs[i]) : nullptr);
  }
  if (std::ranges::count(constants, nullptr) == std::ssize(constants)) return;
  for (int i = 0; i < control.bodies(); ++i) {
    node.attributes.set(control.attributes[i], with_constants(control.body(node, i), constants));
  }
}

}  // namespace troupe
