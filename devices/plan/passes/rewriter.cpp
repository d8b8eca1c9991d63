#include "devices/plan/passes/rewriter.hpp"

#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

Rewriter::Rewriter(const Graph& source)
    : source_(&source),
      target_{.parameters = source.parameters},
      replacements_(source.nodes.size()) {}

Value Rewriter::translate(Value value) const {
  const auto& [node, values] = replacements_[value.node];
  const bool exists = node < 0 ? std::cmp_less(value.output, values.size())
                               : !target_.nodes[node].types ||
                                     std::cmp_less(value.output, target_.nodes[node].types->size());
  if (!exists) {
    fail(Code::invalid_argument, "{} has no output {}", describe(source_->nodes[value.node]),
         value.output);
  }
  return node < 0 ? values[value.output] : Value{node, value.output};
}

GraphNode Rewriter::translated(int index) const {
  GraphNode node = source_->nodes[index];
  for (Value& input : node.inputs) input = translate(input);
  return node;
}

void Rewriter::emit(int index, GraphNode node) {
  forward(index, target_.add(std::move(node)).node);
}

void Rewriter::forward(int index, int node) {
  replacements_[index] = {.node = node};
}

void Rewriter::replace(int index, std::vector<Value> values) {
  replacements_[index] = {.values = std::move(values)};
}

Graph Rewriter::finish() {
  for (const Value result : source_->results) target_.results.push_back(translate(result));
  return prune(std::move(target_));
}

Graph prune(Graph graph) {
  const int count = static_cast<int>(graph.nodes.size());
  std::vector<bool> live(count);
  for (const Value result : graph.results) live[result.node] = true;
  for (int i = count - 1; i >= 0; --i) {
    if (!live[i] && has_side_effects(graph.nodes[i])) live[i] = true;
    if (!live[i]) continue;
    for (const Value input : graph.nodes[i].inputs) live[input.node] = true;
  }
  Graph pruned{.parameters = graph.parameters, .results = std::move(graph.results)};
  std::vector<int> moved_to(count);
  for (int i = 0; i < count; ++i) {
    if (!live[i]) continue;
    for (Value& input : graph.nodes[i].inputs) input.node = moved_to[input.node];
    moved_to[i] = pruned.add(std::move(graph.nodes[i])).node;
  }
  for (Value& result : pruned.results) result.node = moved_to[result.node];
  return pruned;
}

void edit_bodies(GraphNode& node, const std::function<void(Graph&)>& edit) {
  for (const auto& [name, attribute] : node.attributes.entries()) {
    const auto* body = std::get_if<GraphPtr>(&attribute);
    if (body == nullptr) continue;
    Graph copy = **body;
    edit(copy);
    node.attributes.set(name, std::make_shared<const Graph>(std::move(copy)));
  }
}

std::vector<Value> splice(const Graph& callee, std::span<const Value> arguments, Graph& target) {
  require(std::ssize(arguments) == callee.parameters, "a function of {} inputs is called with {}",
          callee.parameters, arguments.size());
  std::vector<Value> first_outputs;
  const auto translate = [&](Value value) {
    const Value first = first_outputs[value.node];
    return Value{first.node, first.output + value.output};
  };
  for (GraphNode node : callee.nodes) {
    std::ranges::transform(node.inputs, node.inputs.begin(), translate);
    if (node.op == parameter_op) {
      first_outputs.push_back(arguments[parameter_index(node)]);
    } else {
      first_outputs.push_back(target.add(std::move(node)));
    }
  }
  std::vector<Value> results;
  std::ranges::transform(callee.results, std::back_inserter(results), translate);
  return results;
}

GraphNode reshape_node(Graph& graph, std::string name, Value value, const Shape& shape) {
  const TensorType type{graph.type(value)->dtype, shape};
  const Value dims =
      graph.add_constant(name, index_tensor({shape.begin(), shape.end()}, DType::int64));
  return {std::move(name), "Reshape", {value, dims}, {}, Types{type}};
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.nodes.size());
  for (const GraphNode& node : graph.nodes) {
    for (const Value input : node.inputs) ++readers[input.node];
  }
  for (const Value result : graph.results) ++readers[result.node];
  return readers;
}

}  // namespace troupe
