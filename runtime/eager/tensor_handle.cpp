#include <ostream>

#include "devices/core/device_stream.hpp"
#include "devices/ops/array/literal.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/eager/execute.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/cluster.hpp"
#include "runtime/remote/errands.hpp"

namespace troupe {
namespace {

const Slot& await(const TensorHandle& handle, const CallOptions& options = {}) {
  const SlotPtr& slot = Internals::slot(handle);
  require(slot != nullptr, "the handle is empty");
  if (!slot->ready()) slot->wait(Frame::current(*Internals::core(handle), options));
  slot->require_value();
  return *slot;
}

SlotPtr placed_slot(const ContextCore& core, const Tensor& value, std::string_view name,
                    bool is_variable) {
  require(value.dtype() != DType::invalid, "the tensor is empty");
  if (name.empty()) name = Frame::current(core).device;
  if (!task_of(name).empty()) {
    const DeviceName device = DeviceName::parse(name);
    if (const PeerPtr peer = core.cluster()->peer_of(device)) {
      return keep(peer, value, device, is_variable, Frame::current(core));
    }
  }
  return core.dispatcher()->place(value, name, is_variable);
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
  require(!slot.is_variable(), "the handle is a variable's; use Variable::read");
  if (slot.remote) return fetch(*slot.remote, Frame::current(*core_, options));
  if (slot.kind == Slot::Kind::literal) return literal_alone(slot.value);
  if (stream_of(slot.value) == nullptr) return slot.value;
  const Settings settings = Frame::current(*core_, options);
  return to_host(slot.value, deadline_after(settings.timeout), settings.stop);
}

DType TensorHandle::dtype() const {
  const Slot& slot = await(*this);
  return slot.is_variable() ? DType::resource : slot.type().dtype;
}

Shape TensorHandle::shape() const {
  const Slot& slot = await(*this);
  return slot.remote && !slot.is_variable() ? slot.remote->type.shape : slot.value.shape();
}

std::string TensorHandle::device() const {
  return await(*this).device_name();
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
  return Internals::handle(core_, placed_slot(*core_, value, device, false));
}

Variable Context::variable(const TensorHandle& initial, std::string_view device) const {
  return Variable(Internals::handle(core_, placed_slot(*core_, initial.get(), device, true)));
}

}  // namespace troupe
