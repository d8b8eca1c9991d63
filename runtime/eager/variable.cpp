#include "runtime/eager/execute.hpp"
#include "runtime/internals.hpp"
#include "troupe/ops.hpp"

namespace troupe {
namespace {

void write(const Variable& variable, const char* op, const TensorHandle& value,
           const Attributes& attributes, const CallOptions& options) {
  Inputs inputs;
  inputs.add(variable.handle());
  inputs.add(value);
  const CorePtr core = inputs.core();
  const Slot& slot = *Internals::slot(value);
  const bool is_literal = slot.ready() && slot.kind == Slot::Kind::literal;
  Settings settings = Frame::current(*core, options);
  TensorHandle full = value;
  if (is_literal) {
    // What is made from a literal is on no device as far as the caller knows.
    settings.placement = PlacementPolicy::silent;
    const Slot& target = *Internals::slot(variable.handle());
    if (target.ready() && target.kind == Slot::Kind::remote) settings.device = target.device_name();
    const Frame lenient(core, settings);
    full = zeros_like(variable.read()) + value;
  }
  execute_op(core, settings, definition_of(op), {variable.handle(), full}, attributes);
}

}  // namespace

TensorHandle Variable::read(const CallOptions& options) const {
  Inputs inputs;
  inputs.add(handle_);
  const CorePtr& core = inputs.core();
  return execute_op(core, Frame::current(*core, options), definition_of("ReadVariableOp"),
                    {handle_}, {})[0];
}

void Variable::assign(const TensorHandle& value, const CallOptions& options) const {
  write(*this, "AssignVariableOp", value, {{"validate_shape", true}}, options);
}

void Variable::assign_add(const TensorHandle& value, const CallOptions& options) const {
  write(*this, "AssignAddVariableOp", value, {}, options);
}

void Variable::assign_sub(const TensorHandle& value, const CallOptions& options) const {
  write(*this, "AssignSubVariableOp", value, {}, options);
}

}  // namespace troupe
