#include "runtime/formats/restore.hpp"

#include "devices/plan/purify.hpp"

namespace troupe {
namespace {

Value behind_identities(const Graph& graph, Value value) {
  while (graph.nodes[value.node].op == "Identity" && !graph.nodes[value.node].inputs.empty()) {
    value = graph.nodes[value.node].inputs[0];
  }
  return value;
}

std::optional<std::string> assigned_variable(const Graph& graph, const GraphNode& node) {
  if (!node.op.starts_with("Assign") || node.inputs.size() != 2) return {};
  const GraphNode& handle = graph.nodes[behind_identities(graph, node.inputs[0]).node];
  if (handle.op != "VarHandleOp") return {};
  return variable_name(handle);
}

std::optional<std::string> restored_key(const Graph& graph, Value value) {
  const GraphNode& restore = graph.nodes[value.node];
  if (restore.op != "RestoreV2" || restore.inputs.size() != 3) return {};
  const auto entry = [&](int input) -> std::optional<std::string> {
    const Tensor* list = graph.constant(restore.inputs[input]);
    if (list == nullptr || value.output >= list->shape().elements()) return {};
    return list->values<std::string>()[value.output];
  };
  const bool is_whole = entry(2) == "";
  return is_whole ? entry(1) : std::nullopt;
}

}  // namespace

std::map<std::string, std::string> find_checkpoint_keys(const Graph& restore) {
  std::map<std::string, std::string> keys;
  for (const GraphNode& node : restore.nodes) {
    const auto variable = assigned_variable(restore, node);
    if (!variable) continue;
    if (const auto key = restored_key(restore, behind_identities(restore, node.inputs[1]))) {
      keys[*variable] = *key;
    }
  }
  return keys;
}

std::set<std::string> find_assigned_variables(const Graph& graph) {
  std::set<std::string> variables;
  for (const GraphNode& node : graph.nodes) {
    if (const auto variable = assigned_variable(graph, node)) variables.insert(*variable);
  }
  return variables;
}

}  // namespace troupe
