#include "messages/graph/graph.hpp"

#include <utility>

#include "messages/support/fail.hpp"

namespace troupe {

Value Graph::add(GraphNode node) {
  nodes.push_back(std::move(node));
  return {static_cast<int>(nodes.size()) - 1, 0};
}

Value Graph::add_parameter(std::string name) {
  return add({.name = std::move(name),
              .op = std::string(parameter_op),
              .attributes = {{"index", std::int64_t{parameters++}}}});
}

Value Graph::add_constant(std::string name, const Tensor& value) {
  return add({.name = std::move(name),
              .op = "Const",
              .attributes = {{"value", value}},
              .types = std::vector{type_of(value)}});
}

const TensorType* Graph::type(Value value) const {
  const auto& types = nodes[value.node].types;
  return types ? &types->at(value.output) : nullptr;
}

const Tensor* Graph::constant(Value value) const {
  const GraphNode& node = nodes[value.node];
  return node.op == "Const" ? &node.attributes.get<Tensor>("value") : nullptr;
}

const Tensor* Graph::known(Value value) const {
  const GraphNode& node = nodes[value.node];
  return node.op == shape_constant_op ? &node.attributes.get<Tensor>("value") : constant(value);
}

int Graph::symbol(Value value) const {
  const std::vector<int>& symbols = nodes[value.node].symbols;
  return symbols.empty() ? no_symbol : symbols.at(value.output);
}

int parameter_index(const GraphNode& node) {
  return static_cast<int>(node.attributes.get<std::int64_t>("index"));
}

void for_each_node(const Graph& graph, const std::function<void(const GraphNode&)>& visit) {
  for (const GraphNode& node : graph.nodes) {
    visit(node);
    for (const auto& [name, attribute] : node.attributes.entries()) {
      if (const auto* body = std::get_if<GraphPtr>(&attribute)) for_each_node(**body, visit);
    }
  }
}

std::string describe(const GraphNode& node) {
  return fmt::format("node '{}' ({})", node.name, node.op);
}

}  // namespace troupe
