#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/eager/trace.hpp"
#include "runtime/internals.hpp"
#include "runtime/remote/remote_job.hpp"

namespace troupe {
namespace {

using FunctionPort = InstantiatedFunction::Port;

Inputs with_captures(const CorePtr& core, const Definition& function, const Handles& handles) {
  require(std::ssize(handles) == function.inputs(), "function '{}' takes {} inputs, not {}",
          function.name, function.inputs(), handles.size());
  Inputs inputs(&core, handles);
  for (const SlotPtr& capture : function.captures) inputs.add(capture);
  return inputs;
}

Request request_for(const Definition& function, const Inputs& inputs) {
  return {.function = &function,
          .inputs = inputs.slots(),
          .outputs = static_cast<int>(function.graph.results.size())};
}

std::vector<FunctionPort> ports_of(std::span<const SlotPtr> slots,
                                   const std::string& device_of_variables,
                                   const std::string& host) {
  std::vector<FunctionPort> ports;
  for (const SlotPtr& slot : slots) {
    std::string device = slot->device_name();
    if (device.empty()) device = host;
    ports.push_back(slot->is_variable() ? FunctionPort{DType::resource, device_of_variables, device}
                                        : FunctionPort{slot->type().dtype, device});
  }
  return ports;
}

/// Stands for what a function that spans processes was instantiated for.
std::string describe(std::span<const SlotPtr> inputs, const Settings& settings) {
  std::string text;
  for (const SlotPtr& input : inputs) {
    input->wait(settings);
    input->require_usable();
    text += fmt::format("{} {} {};", input->is_variable(), to_string(input->type()),
                        input->device_name());
  }
  return text;
}

/// Where the nodes that name no device run: on an accelerator, unless another is asked for.
std::string default_device(const ContextCore& core, const Request& request) {
  const DeviceName wanted = DeviceName::parse(request.device).within_task();
  const PeerPtr peer = core.cluster()->peer_of(DeviceName::parse(target_task(request)));
  std::vector<DeviceInfo> devices = peer ? devices_of(*peer) : core.environment().devices();
  std::ranges::rotate(devices, std::ranges::find_if(devices, [](const DeviceInfo& each) {
                        return each.type != "CPU";
                      }));
  const auto found = std::ranges::find_if(devices, [&](const DeviceInfo& each) {
    return wanted.selects(DeviceName::parse(each.name));
  });
  return (found != devices.end() ? *found : devices.front()).name;
}

}  // namespace

struct InstantiatedFunction::Parts {
  CorePtr core;
  DefinitionPtr function;
  std::string described_inputs;
  /// Null if it involves other processes.
  InstancePtr instance;
  std::string device;
  /// The device as it was asked for, which is part of the instance's key.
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
  const Inputs all = with_captures(core_, *definition_, inputs);
  return to_handles(core_, execute(*core_, Frame::current(*core_, options),
                                   request_for(*definition_, all), definition_));
}

InstantiatedFunction GraphFunction::instantiate(const Handles& inputs,
                                                const CallOptions& options) const {
  Settings settings = Frame::current(*core_, options);
  settings.is_async = false;
  settings.trace = nullptr;
  const Inputs all = with_captures(core_, *definition_, inputs);
  InstantiatedFunction::Parts parts{core_, definition_, describe(all.slots(), settings)};
  Request request = request_for(*definition_, all);
  request.device = parts.requested_device = settings.device;
  request.collects_metadata = core_->is_collecting();
  request.is_rehearsal = true;
  if (!core_->cluster()->is_used() || !may_be_remote(request)) {
    request.instance = parts.instance =
        core_->dispatcher()->instance_for(request, Arguments(request));
  }
  const Slots outputs = execute(*core_, settings, request, definition_);
  const std::string& host = core_->host().services().devices.front()->full_name();
  parts.device = default_device(*core_, request);
  parts.inputs = ports_of(all.slots().first(inputs.size()), host, host);
  parts.outputs = ports_of(span_of(outputs), "", host);
  InstantiatedFunction made;
  made.parts_ = std::make_shared<const InstantiatedFunction::Parts>(std::move(parts));
  return made;
}

const std::string& InstantiatedFunction::name() const {
  return parts_->function->name;
}

const std::string& InstantiatedFunction::device() const {
  return parts_->device;
}

const std::vector<FunctionPort>& InstantiatedFunction::inputs() const {
  return parts_->inputs;
}

const std::vector<FunctionPort>& InstantiatedFunction::outputs() const {
  return parts_->outputs;
}

Handles InstantiatedFunction::operator()(const Handles& inputs, const CallOptions& options) const {
  const CorePtr& core = parts_->core;
  const Inputs all = with_captures(core, *parts_->function, inputs);
  Settings settings = Frame::current(*core, options);
  settings.device = parts_->requested_device;
  Request request = request_for(*parts_->function, all);
  request.instance = parts_->instance;
  require(request.instance || settings.trace != nullptr ||
              describe(all.slots(), settings) == parts_->described_inputs,
          "function '{}' was instantiated for other dtypes, shapes or devices", name());
  return to_handles(core, execute(*core, settings, request, parts_->function));
}

}  // namespace troupe
