#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"
#include "troupe/ops.hpp"

namespace troupe {
namespace {

void write(const Variable& variable, const char* op, const TensorHandle& value,
           const Attributes& attributes, const CallOptions& options) {
  Inputs inputs;
  inputs.add(variable.handle());
  inputs.add(value);
  const ContextImplPtr context = inputs.context();
  const HandleData& data = *Access::data(value);
  const bool is_literal = data.is_ready() && data.kind == HandleData::Kind::literal;
  ResolvedOptions resolved = ScopeFrame::current(*context, options);
  TensorHandle full = value;
  if (is_literal) {
    // What is made from a literal is on no device as far as the caller knows.
    resolved.placement = PlacementPolicy::silent;
    const HandleData& target = *Access::data(variable.handle());
    if (target.is_ready() && target.kind == HandleData::Kind::remote)
      resolved.device = target.device_name();
    const ScopeFrame silent_placement(context, resolved);
    full = zeros_like(variable.read()) + value;
  }
  execute_op(context, resolved, definition_of(op), {variable.handle(), full}, attributes);
}

}  // namespace

TensorHandle Variable::read(const CallOptions& options) const {
  Inputs inputs;
  inputs.add(handle_);
  const ContextImplPtr& context = inputs.context();
  return execute_op(context, ScopeFrame::current(*context, options),
                    definition_of("ReadVariableOp"), {handle_}, {})[0];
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
