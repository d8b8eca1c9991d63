#include "runtime/eager/request.hpp"

#include "devices/ops/array/literal.hpp"
#include "messages/fail.hpp"

namespace troupe {

std::optional<std::size_t> Request::typed_input() const {
  const bool is_selection = op != nullptr && op->has(Trait::select);
  if (op == nullptr || (op->family != Family::elementwise && !is_selection)) return {};
  for (std::size_t i = is_selection ? 1 : 0; i < inputs.size(); ++i) {
    if (!inputs[i]->ready() || inputs[i]->kind != Slot::Kind::literal) return i;
  }
  return {};
}

GraphNode Request::node() const {
  op->require_inputs(inputs.size());
  for (const auto& [attribute, value] : attributes->entries()) {
    require(op->knows_attribute(attribute), "{} has no attribute '{}'", op->name, attribute);
  }
  return {.name = std::string(op->name), .op = std::string(op->name), .attributes = *attributes};
}

bool Request::has_side_effects() const {
  if (op == nullptr) return function->has_side_effects;
  return op->family == Family::control ? troupe::has_side_effects(node()) : op->has_side_effects;
}

NamedTasks Request::named_tasks() const {
  if (op == nullptr) return function->tasks;
  NamedTasks tasks;
  if (op->family == Family::exchange) tasks.add_transfer(op->name, *attributes);
  if (op->family == Family::control) tasks = NamedTasks::in({.nodes = {node()}});
  return tasks;
}

OwnedRequest::OwnedRequest(const Request& request, std::shared_ptr<const Definition> function)
    : function_(std::move(function)),
      attributes_(request.op != nullptr ? *request.attributes : Attributes()),
      device_(request.device),
      inputs_(request.inputs.begin(), request.inputs.end()),
      request_(request) {
  request_.attributes = &attributes_;
  request_.device = device_;
  request_.inputs = span_of(inputs_);
}

Slots OwnedRequest::take_inputs() {
  request_.inputs = {};
  return std::exchange(inputs_, {});
}

Arguments::Arguments(const Request& request) {
  bool are_all_tensors = true;
  for (const SlotPtr& input : request.inputs) {
    values_.push_back(&input->value);
    if (input->kind == Slot::Kind::tensor) continue;
    input->require_usable();
    are_all_tensors = false;
  }
  if (are_all_tensors) return;
  made_.reserve(values_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) resolve(request, i);
}

void Arguments::resolve(const Request& request, std::size_t input) {
  const Slot& slot = *request.inputs[input];
  if (slot.kind == Slot::Kind::tensor) return;
  if (slot.kind == Slot::Kind::variable) {
    // Holding the value would keep a scatter from writing its rows in place.
    static const std::shared_ptr<Buffer> nothing = Buffer::allocate(0);
    made_.push_back(
        Buffer::view(nothing, type_of(VariableStorage::read({&slot.storage, 1})[0].value)));
  } else if (const auto typed = request.typed_input()) {
    const Slot& beside = *request.inputs[*typed];
    require(beside.kind == Slot::Kind::tensor, "{} takes no variable, but its value",
            request.name());
    made_.push_back(literal_as(slot.value, beside.value.dtype()));
  } else {
    made_.push_back(literal_alone(slot.value));
  }
  values_[input] = &made_.back();
}

}  // namespace troupe
