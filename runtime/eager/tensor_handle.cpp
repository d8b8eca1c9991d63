#include <ostream>

#include "actors/calls/requests.hpp"
#include "actors/eager/dispatcher.hpp"
#include "actors/rpc/cluster.hpp"
#include "devices/core/device_stream.hpp"
#include "devices/ops/array/literal.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

const HandleData& ready_value(const TensorHandle& handle, const CallOptions& options = {}) {
  handle.wait(options);
  const HandleData& data = *Access::data(handle);
  data.require_value();
  return data;
}

Tensor fetch(const RemoteRefPtr& tensor, const ResolvedOptions& options) {
  const auto copy = std::make_shared<HandleData>();
  send_and_wait(
      get_tensor_request(tensor, copy, new_context(deadline_after(options.timeout), options.stop)));
  return std::move(copy->value);
}

HandleDataPtr put_on_device(const ContextImpl& context, const Tensor& value, std::string_view name,
                            bool is_variable) {
  require(value.dtype() != DType::invalid, "the tensor is empty");
  if (name.empty()) name = ScopeFrame::current(context).device;
  if (!task_of(name).empty()) {
    const DeviceName device = DeviceName::parse(name);
    if (const RemoteTaskPtr task = context.cluster().task_of(device)) {
      const ResolvedOptions& options = ScopeFrame::current(context);
      return put_tensor(task, value, device, is_variable,
                        new_context(deadline_after(options.timeout), options.stop));
    }
  }
  return context.dispatcher().place(value, name, is_variable);
}

}  // namespace

TensorHandle::TensorHandle(Tensor value) : TensorHandle(std::move(value), false) {}

TensorHandle::TensorHandle(Tensor value, bool is_literal) {
  if (value.dtype() == DType::invalid) return;
  data_ = HandleData::of_tensor(std::move(value),
                                is_literal ? HandleData::Kind::literal : HandleData::Kind::tensor);
}

bool TensorHandle::is_ready() const {
  return data_ && data_->is_ready();
}

void TensorHandle::wait(const CallOptions& options) const {
  require(data_ != nullptr, "the handle is empty");
  if (!data_->is_ready()) wait_until_ready(*data_, ScopeFrame::current(*context_, options));
}

Tensor TensorHandle::get(const CallOptions& options) const {
  const HandleData& data = ready_value(*this, options);
  require(!data.is_table(), "the handle is a table's; use LookupTableExportV2");
  require(!data.is_variable(), "the handle is a variable's; use Variable::read");
  if (data.remote) return fetch(data.remote, ScopeFrame::current(*context_, options));
  if (data.kind == HandleData::Kind::literal) return literal_alone(data.value);
  if (stream_of(data.value) == nullptr) return data.value;
  const ResolvedOptions resolved = ScopeFrame::current(*context_, options);
  return to_host(data.value, deadline_after(resolved.timeout), resolved.stop);
}

DType TensorHandle::dtype() const {
  const HandleData& data = ready_value(*this);
  return data.is_variable() ? DType::resource : data.type().dtype;
}

Shape TensorHandle::shape() const {
  const HandleData& data = ready_value(*this);
  return data.remote && !data.is_variable() ? data.remote->type.shape : data.value.shape();
}

std::string TensorHandle::device() const {
  return ready_value(*this).device_name();
}

TensorHandle TensorHandle::to(std::string_view device) const {
  Inputs inputs;
  inputs.add(*this);
  const ContextImplPtr& context = inputs.context();
  const ResolvedOptions options = ScopeFrame::current(
      *context, {.device = std::string(device), .placement = PlacementPolicy::silent});
  return execute_op(context, options, definition_of("Identity"), {*this}, {})[0];
}

std::ostream& operator<<(std::ostream& out, const TensorHandle& handle) {
  return out << to_string(handle.get());
}

TensorHandle Context::tensor(const Tensor& value, std::string_view device) const {
  return Access::handle(context_, put_on_device(*context_, value, device, false));
}

Variable Context::variable(const TensorHandle& initial, std::string_view device) const {
  return Variable(Access::handle(context_, put_on_device(*context_, initial.get(), device, true)));
}

}  // namespace troupe
