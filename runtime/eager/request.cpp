#include "runtime/eager/request.hpp"

#include "devices/ops/literal.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

[[noreturn]] void fail_by_dependence(const Status& cause) {
  // Once is enough, however long the chain of ops is.
  constexpr std::string_view prefix = "it depends on an op that failed: ";
  fail(cause.code, "{}{}", cause.message.starts_with(prefix) ? "" : prefix, cause.message);
}

}  // namespace

std::optional<std::size_t> Request::typed_input() const {
  const bool is_selection = op != nullptr && op->name.starts_with("Select");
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

Arguments::Arguments(const Request& request) {
  bool are_all_tensors = true;
  for (const SlotPtr& input : request.inputs) {
    values_.push_back(&input->value);
    if (input->kind == Slot::Kind::tensor) continue;
    if (input->kind == Slot::Kind::failure) fail_by_dependence(*input->failure);
    input->require_value();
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
    made_.push_back(std::move(Cell::read({&slot.cell, 1})[0].value));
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
