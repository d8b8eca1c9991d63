#include <ostream>

#include "devices/ops/literal.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/eager/execute.hpp"
#include "runtime/internals.hpp"
#include "runtime/placement.hpp"

namespace troupe {
namespace {

const Slot& await(const TensorHandle& handle, const CallOptions& options = {}) {
  const SlotPtr& slot = Internals::slot(handle);
  require(slot != nullptr, "the handle is empty");
  if (!slot->ready()) slot->wait(Frame::current(*Internals::core(handle), options));
  slot->require_value();
  return *slot;
}

Tensor value_of(const Slot& slot) {
  return slot.kind == Slot::Kind::literal ? literal_alone(slot.value) : slot.value;
}

SlotPtr placed_slot(const ContextCore& core, const Tensor& value, std::string_view name) {
  require(value.dtype() != DType::invalid, "the tensor is empty");
  if (name.empty()) name = Frame::current(core).device;
  const Placement& placement = core.dispatcher()->placement();
  auto slot = std::make_shared<Slot>();
  slot->device = name.empty() ? placement.devices.front().get()
                              : choose_device(placement.devices, name, placement.is_soft,
                                              "a tensor", [](const Device&) { return true; })
                                    .get();
  slot->value = copy_to(*slot->device, value);
  return slot;
}

}  // namespace

TensorHandle::TensorHandle(Tensor value) : TensorHandle(std::move(value), false) {}

TensorHandle::TensorHandle(Tensor value, bool is_literal) {
  if (value.dtype() == DType::invalid) return;
  slot_ = std::make_shared<Slot>();
  slot_->kind = is_literal ? Slot::Kind::literal : Slot::Kind::tensor;
  slot_->value = std::move(value);
}

bool TensorHandle::is_ready() const {
  return slot_ && slot_->ready();
}

Tensor TensorHandle::get(const CallOptions& options) const {
  const Slot& slot = await(*this, options);
  require(slot.kind != Slot::Kind::variable, "the handle is a variable's; use Variable::read");
  return to_host(value_of(slot));
}

DType TensorHandle::dtype() const {
  const Slot& slot = await(*this);
  return slot.kind == Slot::Kind::variable ? DType::resource : value_of(slot).dtype();
}

Shape TensorHandle::shape() const {
  return await(*this).value.shape();
}

std::string TensorHandle::device() const {
  const Device* device = await(*this).device;
  return device != nullptr ? device->full_name() : "";
}

TensorHandle TensorHandle::to(std::string_view device) const {
  Inputs inputs;
  inputs.add(*this);
  const CorePtr& core = inputs.core();
  const Settings settings =
      Frame::current(*core, {.device = std::string(device), .placement = PlacementPolicy::silent});
  return execute_op(core, settings, definition_of("Identity"), {*this}, {})[0];
}

std::ostream& operator<<(std::ostream& out, const TensorHandle& handle) {
  return out << to_string(handle.get());
}

TensorHandle Context::tensor(const Tensor& value, std::string_view device) const {
  return Internals::handle(core_, placed_slot(*core_, value, device));
}

Variable Context::variable(const TensorHandle& initial, std::string_view device) const {
  const SlotPtr placed = placed_slot(*core_, initial.get(), device);
  return Variable(Internals::handle(
      core_, Slot::of_variable(std::make_shared<Cell>(placed->value), placed->device)));
}

}  // namespace troupe
