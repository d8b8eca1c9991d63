#include "actors/eager/operation.hpp"

#include "devices/ops/array/literal.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

std::optional<std::size_t> EagerOperation::typed_input() const {
  const bool is_selection = op != nullptr && op->has(Trait::select);
  if (op == nullptr || (op->family != Family::elementwise && !is_selection)) return {};
  for (std::size_t i = is_selection ? 1 : 0; i < inputs.size(); ++i) {
    if (!inputs[i]->is_ready() || inputs[i]->kind != HandleData::Kind::literal) return i;
  }
  return {};
}

GraphNode EagerOperation::node() const {
  op->require_inputs(inputs.size());
  for (const auto& [attribute, value] : attributes->entries()) {
    require(op->knows_attribute(attribute), "{} has no attribute '{}'", op->name, attribute);
  }
  return {.name = std::string(op->name), .op = std::string(op->name), .attributes = *attributes};
}

bool EagerOperation::has_side_effects() const {
  if (op == nullptr) return function->has_side_effects;
  return op->family == Family::control ? troupe::has_side_effects(node()) : op->has_side_effects;
}

NamedTasks EagerOperation::named_tasks() const {
  if (op == nullptr) return function->tasks;
  NamedTasks tasks;
  if (op->family == Family::exchange) tasks.add_transfer(op->name, *attributes);
  if (op->family == Family::control) tasks = NamedTasks::in({.nodes = {node()}});
  return tasks;
}

std::string EagerOperation::target_task() const {
  std::set<std::string> variable_tasks;
  for (const HandleDataPtr& input : inputs) {
    if (input->is_ready() && input->is_variable()) variable_tasks.insert(input->task());
  }
  // Each node of a function that uses a variable goes to that variable's task in any case.
  if (function != nullptr && (variable_tasks.size() > 1 || !task_of(device).empty())) {
    variable_tasks.clear();
  }
  return with_context(name(), [&] { return choose_task(device, variable_tasks, local_task); });
}

OwnedOperation::OwnedOperation(const EagerOperation& operation)
    : function_(operation.function != nullptr ? operation.function->shared_from_this() : nullptr),
      attributes_(operation.op != nullptr ? *operation.attributes : Attributes()),
      device_(operation.device),
      inputs_(operation.inputs.begin(), operation.inputs.end()),
      operation_(operation) {
  operation_.attributes = &attributes_;
  operation_.device = device_;
  operation_.inputs = span_of(inputs_);
}

Arguments::Arguments(const EagerOperation& operation) {
  bool are_all_tensors = true;
  for (const HandleDataPtr& input : operation.inputs) {
    values_.push_back(&input->value);
    if (input->kind == HandleData::Kind::tensor && !input->producer.has_failed()) continue;
    input->require_usable();
    are_all_tensors = false;
  }
  if (are_all_tensors) return;
  resolved_.reserve(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) resolve(operation, i);
}

void Arguments::resolve(const EagerOperation& operation, std::size_t input) {
  const HandleData& handle = *operation.inputs[input];
  if (handle.kind == HandleData::Kind::tensor) return;
  if (handle.kind == HandleData::Kind::variable) {
    // Holding the value would keep a scatter from writing its rows in place.
    static const std::shared_ptr<Buffer> nothing = Buffer::allocate(0);
    // A table's size is left out, so that one kernel serves it as it grows.
    resolved_.push_back(
        Buffer::view(nothing, handle.is_table() ? TensorType{DType::resource} : handle.type()));
  } else if (const auto typed = operation.typed_input()) {
    const HandleData& typed_operand = *operation.inputs[*typed];
    require(typed_operand.kind == HandleData::Kind::tensor, "{} takes no variable, but its value",
            operation.name());
    resolved_.push_back(literal_as(handle.value, typed_operand.value.dtype()));
  } else {
    resolved_.push_back(literal_alone(handle.value));
  }
  values_[input] = &resolved_.back();
}

}  // namespace troupe
