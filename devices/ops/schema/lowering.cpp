#include "devices/ops/schema/lowering.hpp"

#include <algorithm>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr const char* kind_attribute = "Kind";

/// The code with which TensorFlow's `op` fails on a resource that was never assigned.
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
  // The node's name already includes these two.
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

int count_handles(const OpDefinition& op) {
  const auto is_handle = [](const OpSchema::ArgumentSpec& input) {
    return input.is_reference || input.dtype == DType::resource;
  };
  return static_cast<int>(std::ranges::find_if_not(op.inputs, is_handle) - op.inputs.begin());
}

bool returns_updated_reference(const OpDefinition& op) {
  return op.has_side_effects && !op.outputs.empty() && op.outputs[0].is_reference;
}

}  // namespace troupe
