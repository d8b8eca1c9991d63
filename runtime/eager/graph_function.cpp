#include "actors/eager/dispatcher.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"
#include "runtime/eager/trace.hpp"

namespace troupe {
namespace {

using FunctionPort = InstantiatedFunction::Port;

std::vector<FunctionPort> ports_of(std::span<const HandleDataPtr> handles,
                                   const std::string& device_of_variables,
                                   const std::string& host) {
  std::vector<FunctionPort> ports;
  for (const HandleDataPtr& data : handles) {
    std::string device = data->device_name();
    if (device.empty()) device = host;
    ports.push_back(data->is_variable() ? FunctionPort{DType::resource, device_of_variables, device}
                                        : FunctionPort{data->type().dtype, device});
  }
  return ports;
}

/// The inputs' types and devices as text, to check later calls of a function that spans processes.
std::string describe(std::span<const HandleDataPtr> inputs, const ResolvedOptions& options) {
  std::string text;
  for (const HandleDataPtr& input : inputs) {
    wait_until_ready(*input, options);
    input->require_usable();
    text += fmt::format("{} {} {};", input->is_variable(), to_string(input->type()),
                        input->device_name());
  }
  return text;
}

/// Where the nodes that name no device run: on an accelerator, unless another is asked for.
std::string default_device(const ContextImpl& context, const EagerOperation& operation) {
  const DeviceName wanted = DeviceName::parse(operation.device).within_task();
  const RemoteTaskPtr task = context.cluster().task_of(DeviceName::parse(operation.target_task()));
  const std::vector<DeviceInfo> devices =
      task ? devices_of(*task) : context.environment().devices();
  const std::vector<std::size_t> order = by_priority(devices);
  const auto found = std::ranges::find_if(
      order, [&](std::size_t i) { return wanted.selects(DeviceName::parse(devices[i].name)); });
  return devices[found != order.end() ? *found : order.front()].name;
}

}  // namespace

struct InstantiatedFunction::Impl {
  ContextImplPtr context;
  FunctionDefPtr function;
  std::string described_inputs;
  /// Null if it involves other processes.
  CachedKernelPtr kernel;
  std::string device;
  /// The device as it was asked for, which is part of the kernel's key.
  std::string requested_device;
  std::vector<FunctionPort> inputs;
  std::vector<FunctionPort> outputs;
};

const std::string& GraphFunction::name() const {
  return definition_->name;
}

int GraphFunction::input_count() const {
  return definition_->inputs();
}

int GraphFunction::output_count() const {
  return static_cast<int>(definition_->graph.results.size());
}

Handles GraphFunction::operator()(const Handles& inputs, const CallOptions& options) const {
  const Inputs all = with_captures(context_, *definition_, inputs);
  return to_handles(context_, execute(*context_, ScopeFrame::current(*context_, options),
                                      call_of(*definition_, all)));
}

InstantiatedFunction GraphFunction::instantiate(const Handles& inputs,
                                                const CallOptions& options) const {
  ResolvedOptions resolved = ScopeFrame::current(*context_, options);
  resolved.is_async = false;
  resolved.trace = nullptr;
  const Inputs all = with_captures(context_, *definition_, inputs);
  InstantiatedFunction::Impl parts{context_, definition_, describe(all.data(), resolved)};
  EagerOperation operation = call_of(*definition_, all);
  operation.device = parts.requested_device = resolved.device;
  operation.collects_metadata = context_->is_collecting();
  operation.is_dry_run = true;
  if (!may_be_remote(context_->session(), operation)) {
    operation.kernel = parts.kernel =
        context_->dispatcher().kernel_for(operation, Arguments(operation));
  }
  const HandleDataList outputs = execute(*context_, resolved, operation);
  const std::string& host = context_->env().devices.front()->full_name();
  parts.device = default_device(*context_, operation);
  parts.inputs = ports_of(all.data().first(inputs.size()), host, host);
  parts.outputs = ports_of(span_of(outputs), "", host);
  InstantiatedFunction made;
  made.impl_ = std::make_shared<const InstantiatedFunction::Impl>(std::move(parts));
  return made;
}

const std::string& InstantiatedFunction::name() const {
  return impl_->function->name;
}

const std::string& InstantiatedFunction::device() const {
  return impl_->device;
}

const std::vector<FunctionPort>& InstantiatedFunction::inputs() const {
  return impl_->inputs;
}

const std::vector<FunctionPort>& InstantiatedFunction::outputs() const {
  return impl_->outputs;
}

Handles InstantiatedFunction::operator()(const Handles& inputs, const CallOptions& options) const {
  const ContextImplPtr& context = impl_->context;
  const Inputs all = with_captures(context, *impl_->function, inputs);
  ResolvedOptions resolved = ScopeFrame::current(*context, options);
  resolved.device = impl_->requested_device;
  EagerOperation operation = call_of(*impl_->function, all);
  operation.kernel = impl_->kernel;
  require(operation.kernel || resolved.trace != nullptr ||
              describe(all.data(), resolved) == impl_->described_inputs,
          "function '{}' was instantiated for other dtypes, shapes or devices", name());
  return to_handles(context, execute(*context, resolved, operation));
}

}  // namespace troupe
