#include "devices/plan/passes/sink_constants.hpp"

#include <algorithm>

#include "devices/ops/control/control.hpp"
#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {
namespace {

bool returns_parameter(const Graph& body, int result, int parameter) {
  const GraphNode& node = body.nodes[body.results[result].node];
  return node.op == parameter_op && parameter_index(node) == parameter;
}

GraphPtr with_constants(Graph body, std::span<const Tensor* const> constants) {
  for (GraphNode& node : body.nodes) {
    const Tensor* constant = node.op == parameter_op ? constants[parameter_index(node)] : nullptr;
    if (constant != nullptr) node = {node.name, "Const", {}, {{"value", *constant}}};
  }
  return std::make_shared<const Graph>(std::move(body));
}

/// For each input, whether the bodies always receive it unchanged.
std::vector<bool> find_fixed_arguments(const GraphNode& node) {
  const Control control = Control::of(node);
  if (control.is_loop()) return find_invariants(node);
  std::vector is_fixed(node.inputs.size(), true);
  std::fill_n(is_fixed.begin(), control.first_argument(), false);
  return is_fixed;
}

}  // namespace

std::vector<bool> find_invariants(const GraphNode& loop) {
  const Control control = Control::of(loop);
  const Graph& condition = control.body(loop, 0);
  const Graph& body = control.body(loop, 1);
  std::vector<bool> invariants(loop.inputs.size());
  for (int i = 0; i < std::ssize(invariants); ++i) {
    invariants[i] = returns_parameter(body, i, i) &&
                    (condition.results.size() == 1 || returns_parameter(condition, i + 1, i));
  }
  return invariants;
}

void sink_constants(GraphNode& node, const Graph& graph) {
  const std::vector<bool> is_fixed = find_fixed_arguments(node);
  std::vector<const Tensor*> constants;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    constants.push_back(is_fixed[i] ? graph.constant(node.inputs[i]) : nullptr);
  }
  sink_constants(node, constants);
}

void sink_constants(GraphNode& node, std::span<const Tensor* const> constants) {
  if (std::ranges::count(constants, nullptr) == std::ssize(constants)) return;
  const Control control = Control::of(node);
  for (int i = 0; i < control.bodies(); ++i) {
    node.attributes.set(
        control.attributes[i],
        with_constants(control.body(node, i), constants.subspan(control.first_argument())));
  }
}

std::vector<bool> find_shape_arguments(const GraphNode& node, const Graph& graph) {
  std::vector<bool> found = find_fixed_arguments(node);
  for (std::size_t i = 0; i < found.size(); ++i) {
    found[i] = found[i] && is_shape_argument(graph, node.inputs[i]);
  }
  return found;
}

}  // namespace troupe
