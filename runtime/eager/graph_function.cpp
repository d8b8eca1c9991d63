#include "messages/fail.hpp"
#include "runtime/eager/dispatcher.hpp"
#include "runtime/eager/trace.hpp"
#include "runtime/internals.hpp"

namespace troupe {
namespace {

using Port = InstantiatedFunction::Port;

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

std::vector<Port> input_ports(const Request& request, const Arguments& arguments,
                              const std::string& host) {
  std::vector<Port> ports;
  for (int i = 0; i < request.function->inputs(); ++i) {
    const Slot& slot = *request.inputs[i];
    const std::string& device = slot.device != nullptr ? slot.device->full_name() : host;
    ports.push_back(slot.cell ? Port{DType::resource, host, device}
                              : Port{arguments[i].dtype(), device});
  }
  return ports;
}

std::vector<Port> output_ports(const Request& request, const Instance& instance) {
  const auto& [reads, writes, returned] = instance.routine->variables;
  auto result = instance.program->results.begin() + std::ssize(writes);
  std::vector<Port> ports;
  for (int i = 0; i < request.outputs; ++i) {
    if (returned.contains(i)) {
      const Slot& variable = *request.inputs[Instance::variable_input(returned.at(i))];
      ports.push_back({DType::resource, "", variable.device->full_name()});
    } else {
      ports.push_back({result->dtype, result->device->full_name()});
      ++result;
    }
  }
  return ports;
}

}  // namespace

struct InstantiatedFunction::Parts {
  CorePtr core;
  DefinitionPtr function;
  InstancePtr instance;
  /// The device as it was asked for, which is part of the instance's key.
  std::string requested_device;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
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
  const Settings settings = Frame::current(*core_, options);
  const Inputs all = with_captures(core_, *definition_, inputs);
  for (const SlotPtr& input : all.slots()) input->wait(settings);
  Request request = request_for(*definition_, all);
  request.device = settings.device;
  request.collects_metadata = core_->is_collecting();
  const Arguments arguments(request);
  const InstancePtr instance = core_->dispatcher()->instance_for(request, arguments);
  const std::string& host = core_->host().services().devices.front()->full_name();
  InstantiatedFunction made;
  made.parts_ = std::make_shared<const InstantiatedFunction::Parts>(InstantiatedFunction::Parts{
      core_, definition_, instance, settings.device, input_ports(request, arguments, host),
      output_ports(request, *instance)});
  return made;
}

const std::string& InstantiatedFunction::name() const {
  return parts_->function->name;
}

const std::string& InstantiatedFunction::device() const {
  return parts_->instance->device->full_name();
}

const std::vector<Port>& InstantiatedFunction::inputs() const {
  return parts_->inputs;
}

const std::vector<Port>& InstantiatedFunction::outputs() const {
  return parts_->outputs;
}

Handles InstantiatedFunction::operator()(const Handles& inputs, const CallOptions& options) const {
  const CorePtr& core = parts_->core;
  const Inputs all = with_captures(core, *parts_->function, inputs);
  Settings settings = Frame::current(*core, options);
  settings.device = parts_->requested_device;
  Request request = request_for(*parts_->function, all);
  request.instance = parts_->instance;
  return to_handles(core, execute(*core, settings, request, parts_->function));
}

}  // namespace troupe
