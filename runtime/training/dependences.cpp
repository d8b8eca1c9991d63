#include "runtime/training/dependences.hpp"

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {

Dependences::Dependences(const Graph& graph, const std::vector<Dependence>& parameters,
                         bool is_in_loop_over_rows)
    : graph_(&graph), is_in_loop_over_rows_(is_in_loop_over_rows) {
  for (const GraphNode& node : graph.nodes) {
    nodes_.push_back(node.op == parameter_op ? parameters.at(parameter_index(node))
                                             : of_node(node));
  }
}

Dependence Dependences::of(Value value) const {
  const GraphNode& node = graph_->nodes[value.node];
  const bool is_later_dimension = node.op == "Unpack" && value.output > 0 &&
                                  graph_->nodes[node.inputs.at(0).node].op == "Shape";
  return is_later_dimension ? Dependence() : nodes_[value.node];
}

Dependence Dependences::of_node(const GraphNode& node) const {
  if (is_collective(node.op)) return {.on_collective = true};
  if (takes_later_dimensions(node)) return {};
  if (node.op == "Identity" || node.op == "Cast") return of(node.inputs.at(0));
  Dependence all;
  for (const Value input : node.inputs) {
    all.on_rows = all.on_rows || of(input).on_rows;
    all.on_collective = all.on_collective || of(input).on_collective;
  }
  return all;
}

/// Whether the node reads only dimensions after the first, as in `tf.shape(x)[1:]`.
bool Dependences::takes_later_dimensions(const GraphNode& node) const {
  if (node.op != "StridedSlice" || graph_->nodes[node.inputs.at(0).node].op != "Shape") {
    return false;
  }
  const Tensor* begin = graph_->constant(node.inputs.at(1));
  return begin != nullptr && begin->shape().elements() == 1 && is_integer(begin->dtype()) &&
         begin->converted(DType::int64).values<std::int64_t>()[0] != 0;
}

Graph apply_everywhere(const StepPass& pass, Graph graph, const std::vector<Dependence>& parameters,
                       bool is_in_loop_over_rows) {
  const Dependences dependences(graph, parameters, is_in_loop_over_rows);
  for (GraphNode& node : graph.nodes) {
    if (definition_of(node.op).family != Family::control) continue;
    const Control control = Control::of(node);
    std::vector<Dependence> arguments;
    for (const Value input : std::span(node.inputs).subspan(control.first_argument())) {
      arguments.push_back(dependences.of(input));
    }
    bool repeats_by_row = is_in_loop_over_rows;
    if (control.is_loop()) {
      const Graph& test = control.body(node, 0);
      repeats_by_row =
          repeats_by_row || Dependences(test, arguments).of(test.results.at(0)).on_rows;
    }
    for (int i = 0; i < control.bodies(); ++i) {
      Graph body = apply_everywhere(pass, control.body(node, i), arguments, repeats_by_row);
      node.attributes.set(control.attributes[i], std::make_shared<const Graph>(std::move(body)));
    }
  }
  return pass(graph, dependences);
}

}  // namespace troupe
