#include "devices/ops/schema/lowering.hpp"

#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr const char* kind_attribute = "Kind";

const std::map<std::string, StatefulOp, std::less<>>& stateful_ops_by_name() {
  static const auto ops = [] {
    std::map<std::string, StatefulOp, std::less<>> by_name;
    for (const auto family : {optimizer_lowerings, table_lowerings, variable_lowerings}) {
      for (const StatefulOp& op : family()) by_name.emplace(op.name, op);
    }
    return by_name;
  }();
  return ops;
}

/// How TensorFlow's `op` fails on a resource that was never assigned.
Code code_without_value(std::string_view op) {
  if (op == "ReadVariableOp") return Code::failed_precondition;
  return op.find("Apply") != std::string_view::npos ? Code::internal : Code::not_found;
}

}  // namespace

Tensor no_value() {
  return Buffer::view(Buffer::allocate(0), {DType::resource, {0}});
}

bool is_no_value(const TensorType& type) {
  return type.dtype == DType::resource;
}

std::optional<HandleKind> handle_kind(const GraphNode& node) {
  if (node.op != "VarHandleOp") return {};
  return static_cast<HandleKind>(node.attributes.get<std::int64_t>(kind_attribute, 0));
}

Value Lowering::emit(std::string op, std::vector<Value> inputs, Attributes attributes) {
  return graph_->add({node_.name, std::move(op), std::move(inputs), std::move(attributes)});
}

Value Lowering::declare(HandleKind kind) {
  GraphNode handle{node_.name, "VarHandleOp", {}, node_.attributes, {}, node_.device};
  handle.attributes.set(kind_attribute, static_cast<std::int64_t>(kind));
  // The name has taken these in.
  handle.attributes.set("container", std::string());
  handle.attributes.set("shared_name", std::string());
  return graph_->add(std::move(handle));
}

GraphNode Lowering::variable(int index) const {
  const GraphNode& source = graph_->nodes[input(index).node];
  require(handle_kind(source).value_or(HandleKind::table) != HandleKind::table,
          "its input {} is not a variable, but {}", index, describe(source));
  return source;
}

Value Lowering::read(int index) {
  const GraphNode handle = variable(index);
  const Code code = handle_kind(handle) == HandleKind::resource ? code_without_value(node_.op)
                                                                : Code::failed_precondition;
  Attributes checks{{"variable", handle.name}, {"code", static_cast<std::int64_t>(code)}};
  if (handle_kind(handle) == HandleKind::resource && attributes().has("dtype")) {
    checks.set("dtype", attributes().get<DType>("dtype"));
  }
  return emit("_Read", {peek(handle.name, handle.device)}, std::move(checks));
}

void Lowering::read_references(int first) {
  for (int i = first; i < std::ssize(node_.inputs); ++i) {
    if (handle_kind(graph_->nodes[input(i).node]) == HandleKind::reference) {
      node_.inputs[i] = read(i);
    }
  }
}

Value Lowering::peek(const std::string& name, const std::string& device) {
  const auto [entry, is_first_use] = states_->current.try_emplace(name);
  if (is_first_use) {
    entry->second = graph_->add_parameter(name);
    graph_->nodes.back().device = device;
    states_->reads.push_back(name);
  }
  return entry->second;
}

void Lowering::write(const std::string& name, Value value) {
  states_->current[name] = value;
  states_->writes.insert(name);
}

const StatefulOp* find_stateful_op(std::string_view name) {
  const auto found = stateful_ops_by_name().find(name);
  return found != stateful_ops_by_name().end() ? &found->second : nullptr;
}

OpDefinitions stateful_ops() {
  OpDefinitions ops;
  for (const auto& [name, op] : stateful_ops_by_name()) {
    ops.push_back({.name = name,
                   .arity = op.arity,
                   .family = Family::structure,
                   .attributes = op.attributes,
                   .outputs = op.outputs,
                   .has_side_effects = op.effect != StatefulOp::Effect::none});
  }
  return ops;
}

}  // namespace troupe
