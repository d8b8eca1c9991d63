#include "devices/plan/passes/inline_ref_variables.hpp"

#include "devices/ops/schema/lowering.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe {
namespace {

bool is_while(const GraphNode& node) {
  return node.op.ends_with("While");
}

bool passes_references_on(const GraphNode& node) {
  const OpDefinition& op = definition_of(node.op);
  return op.has(Trait::identity) || returns_updated_reference(op);
}

/// Whether a reference that enters `loop` at `position` is still there after each iteration.
bool is_kept(const GraphNode& loop, int position) {
  const Graph& body = *loop.attributes.get<GraphPtr>("body");
  if (position >= std::ssize(body.results)) return false;
  for (Value value = body.results[position];;) {
    const GraphNode& node = body.nodes[value.node];
    if (node.op == parameter_op) return parameter_index(node) == position;
    const bool passes_on =
        value.output < std::ssize(node.inputs) &&
        (is_while(node) ? is_kept(node, value.output) : passes_references_on(node));
    if (!passes_on) return false;
    value = node.inputs[value.output];
  }
}

GraphPtr with_handles(const Graph& body, const std::map<int, GraphNode>& handles,
                      bool is_loop_body) {
  Graph graph;
  std::vector<Value> parameters;
  std::vector<Value> arguments;
  for (int i = 0; i < body.parameters; ++i) {
    parameters.push_back(graph.add_parameter("argument"));
    arguments.push_back(handles.contains(i) ? graph.add(handles.at(i)) : parameters.back());
  }
  graph.results = splice(body, arguments, graph);
  for (const auto& [position, handle] : handles) {
    if (is_loop_body) graph.results.at(position) = parameters.at(position);
  }
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace

std::map<int, Value> inline_ref_variables(GraphNode& node, Graph& graph) {
  const int first = is_while(node) ? 0 : 1;
  std::map<int, GraphNode> handles;
  std::map<int, Value> returned;
  for (int i = first; i < std::ssize(node.inputs); ++i) {
    const GraphNode& source = graph.nodes[node.inputs[i].node];
    if (handle_kind(source) != HandleKind::reference) continue;
    if (is_while(node) && !is_kept(node, i)) continue;
    handles[i - first] = source;
    if (is_while(node)) returned[i] = node.inputs[i];
    // The other arguments keep their positions.
    node.inputs[i] = graph.add_constant("unused", Tensor::scalar(false));
  }
  if (handles.empty()) return {};
  const Attributes original = node.attributes;
  for (const auto& [name, attribute] : original.entries()) {
    if (const auto* body = std::get_if<GraphPtr>(&attribute)) {
      node.attributes.set(name, with_handles(**body, handles, is_while(node) && name == "body"));
    }
  }
  return returned;
}

}  // namespace troupe
