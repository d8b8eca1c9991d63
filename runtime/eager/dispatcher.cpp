#include "runtime/eager/dispatcher.hpp"

#include <cstdio>

#include "devices/plan/execute/run_inline.hpp"
#include "messages/fail.hpp"
#include "runtime/eager/instantiate.hpp"
#include "runtime/placement.hpp"

namespace troupe {
namespace {

/// Without `arguments`, their dtypes and shapes are left out.
void add_request(Fingerprinter& key, const Request& request, const Arguments* arguments) {
  key.add(request.op);
  if (request.op != nullptr) {
    key.add_attributes(*request.attributes);
  } else {
    key.add(request.function->id);
  }
  key.add_text(request.device);
  const std::span inputs = request.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    key.add(inputs[i]->device);
    if (arguments != nullptr) key.add_type((*arguments)[i]);
    // A variable that is passed twice must be known as one.
    const VariableStoragePtr& storage = inputs[i]->storage;
    key.add(storage ? static_cast<int>(std::ranges::find(inputs, storage, &Slot::storage) -
                                       inputs.begin())
                    : -1);
  }
}

void warn_on_stderr(const std::string& message) {
  std::fputs(("troupe: " + message + '\n').c_str(), stderr);
}

}  // namespace

Dispatcher::Dispatcher(Placement placement, const ContextOptions& options)
    : placement_(std::move(placement)),
      cache_(std::make_shared<KernelCache>(options.kernel_cache_size)),
      warn_(options.warn ? options.warn : warn_on_stderr) {
  placement_.is_soft = options.soft_placement;
}

SlotPtr Dispatcher::place(const Tensor& value, std::string_view device, bool is_variable) const {
  auto slot = std::make_shared<Slot>();
  slot->device = device.empty() ? placement_.devices.front().get()
                                : choose_device(placement_.devices, device, placement_.is_soft,
                                                "a tensor", [](const Device&) { return true; })
                                      .get();
  slot->value = copy_to(*slot->device, value);
  return is_variable
             ? Slot::of_variable(std::make_shared<VariableStorage>(slot->value), slot->device)
             : slot;
}

InstancePtr Dispatcher::instance_for(const Request& request, const Arguments& arguments) const {
  Fingerprinter print;
  add_request(print, request, &arguments);
  if (request.instance) {
    require(print.finish() == request.instance->key,
            "function '{}' was instantiated for other dtypes, shapes or devices", request.name());
    return request.instance;
  }
  for (std::vector<int> constants;;) {
    const Fingerprint key = print.finish();
    InstancePtr instance = cache_->find(key);
    if (!instance) {
      Fingerprinter any_shape;
      add_request(any_shape, request, nullptr);
      auto routine = request.op == nullptr ? cache_->find_routine(any_shape.finish()) : nullptr;
      const auto made = instantiate(request, arguments, constants, placement_, std::move(routine));
      made->routine_key = any_shape.finish();
      made->key = key;
      cache_->add(instance = made);
    }
    if (!instance->needed_input) return instance;
    constants.push_back(*instance->needed_input);
    print.add_values(to_host(arguments[constants.back()]));
  }
}

void Dispatcher::apply_policy(const Request& request, const Arguments& arguments,
                              const Instance& instance) const {
  if (request.policy == PlacementPolicy::silent) return;
  for (const int input : instance.misplaced) {
    object_to(request, input, arguments[input].dtype(), instance.device->full_name());
  }
}

void Dispatcher::apply_policy_across_tasks(const Request& request, const std::string& task) const {
  if (request.policy == PlacementPolicy::silent || request.op == nullptr) return;
  for (int i = 0; i < std::ssize(request.inputs); ++i) {
    const Slot& input = *request.inputs[i];
    if (input.ready() && !input.device_name().empty() && input.task() != task) {
      object_to(request, i, input.type().dtype, task);
    }
  }
}

void Dispatcher::object_to(const Request& request, int input, DType dtype,
                           const std::string& place) const {
  if (request.policy == PlacementPolicy::silent_for_int32 && dtype == DType::int32) return;
  const std::string problem =
      fmt::format("{} runs on {}, but its input {} is on {}", request.name(), place, input,
                  request.inputs[input]->device_name());
  require(request.policy == PlacementPolicy::warn, "{}; move it with TensorHandle::to", problem);
  warn_(problem + ", and is copied");
}

Dispatch::Dispatch(const Dispatcher& dispatcher, const Request& request)
    : dispatcher_(&dispatcher),
      request_(&request),
      arguments_(request),
      instance_(dispatcher.instance_for(request, arguments_)) {}

void Dispatch::rehearse(std::span<const SlotPtr> outputs) const {
  std::vector<Tensor> stand_ins;
  const std::span results = instance_->program->results;
  for (const Program::Result& result : results.subspan(instance_->routine->state_results())) {
    stand_ins.push_back(
        result.dtype == DType::invalid ? Tensor() : Tensor::build(result.dtype, {0}, [](void*) {}));
  }
  fill_outputs(*instance_, *instance_->program, std::move(stand_ins), request_->inputs, outputs);
}

bool Dispatch::run_if_brief(std::span<const SlotPtr> outputs) const {
  if (request_->is_rehearsal) {
    rehearse(outputs);
    return true;
  }
  if (request_->collects_metadata) return false;
  if (instance_->single_kernel) {
    dispatcher_->apply_policy(*request_, arguments_, *instance_);
    outputs[0]->value = instance_->single_kernel->run(arguments_.values());
    outputs[0]->device = instance_->device;
    outputs[0]->publish();
    return true;
  }

  if (instance_->routine->has_side_effects || !is_inexpensive(*instance_->program)) return false;
  // A variable may have another shape by now.
  std::optional<BoundCall> invocation =
      callable_of(*instance_, request_->inputs)->try_bind(plain_arguments(*request_, arguments_));
  if (!invocation || !is_inexpensive(*invocation)) return false;
  dispatcher_->apply_policy(*request_, arguments_, *instance_);
  fill_outputs(*instance_, *invocation->program, run_inline(*invocation), request_->inputs,
               outputs);
  return true;
}

void Dispatch::prepare(Call& call) const {
  dispatcher_->apply_policy(*request_, arguments_, *instance_);
  call.function = callable_of(*instance_, request_->inputs);
  call.inputs = plain_arguments(*request_, arguments_);
  call.leaves_outputs_on_devices = true;
}

void fill_outputs(const Instance& instance, const Program& program, std::vector<Tensor> results,
                  std::span<const SlotPtr> inputs, std::span<const SlotPtr> outputs) {
  const auto& returned = instance.routine->variables.returned;
  std::size_t next = 0;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    Slot& output = *outputs[i];
    if (const auto found = returned.find(i); found != returned.end()) {
      const Slot& variable = *inputs[Instance::variable_input(found->second)];
      output.kind = Slot::Kind::variable;
      output.storage = variable.storage;
      output.device = variable.device;
    } else {
      output.device = program.results[instance.routine->state_results() + next].device;
      output.value = std::move(results[next++]);
    }
    output.publish();
  }
}

}  // namespace troupe
