#include "devices/plan/execute/single_kernel_plan.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

/// The index of the parameter that is kept in `storage`, or -1.
int parameter_in(const Plan& plan, int storage) {
  const auto found = std::ranges::find(plan.parameters, storage);
  return found == plan.parameters.end() ? -1 : static_cast<int>(found - plan.parameters.begin());
}

/// Whether all it does is to return a parameter in host memory, perhaps under another shape.
bool only_reshapes(const Plan& plan) {
  if (!plan.instructions.empty() || plan.results.size() != 1 || !plan.device->is_host())
    return false;
  const Plan::StorageRef& result = plan.results[0];
  if (result.type < 0 || parameter_in(plan, result.storage) < 0) return false;
  const DType dtype = plan.types[result.type].dtype;
  return !holds_objects(dtype) && dtype == plan.type_of(result.storage).dtype;
}

}  // namespace

std::optional<SingleKernelPlan> SingleKernelPlan::of(const std::shared_ptr<const Plan>& plan) {
  if (only_reshapes(*plan)) return SingleKernelPlan(plan);
  if (!plan->is_inexpensive || plan->instructions.size() != 1 || plan->results.size() != 1)
    return {};
  const Plan::Instruction& instruction = plan->instructions[0];
  const Plan::StorageRef& result = plan->results[0];
  if (!plan->launches[0].kernel || instruction.inputs.size() > max_inputs ||
      instruction.outputs != std::vector{result.storage} ||
      holds_objects(plan->type_of(result.storage).dtype) ||
      plan->types[result.type] != plan->type_of(result.storage)) {
    return {};
  }
  return SingleKernelPlan(plan);
}

SingleKernelPlan::SingleKernelPlan(std::shared_ptr<const Plan> plan)
    : plan_(std::move(plan)), output_bytes_(plan_->type_of(plan_->results[0].storage).byte_size()) {
  if (plan_->instructions.empty()) {
    parameters_[0] = parameter_in(*plan_, plan_->results[0].storage);
    return;
  }
  const auto& inputs = plan_->instructions[0].inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    parameters_[i] = parameter_in(*plan_, inputs[i].storage);
    constants_[i] = plan_->on_device(inputs[i].storage).data();
  }
}

Tensor SingleKernelPlan::run(std::span<const Tensor* const> arguments) const {
  if (plan_->instructions.empty()) {
    return arguments[parameters_[0]]->reshaped(plan_->types[plan_->results[0].type].shape);
  }
  const Plan::Instruction& instruction = plan_->instructions[0];
  Device& device = *plan_->device;
  std::array sources = constants_;
  std::vector<Tensor> copies;
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    if (parameters_[i] < 0) continue;
    const Tensor& argument = *arguments[parameters_[i]];
    const bool is_in_place = device.is_host() || is_resident(argument, *device.stream());
    sources[i] = (is_in_place ? argument : copies.emplace_back(copy_to(device, argument))).data();
  }
  std::shared_ptr<Buffer> output = device.allocate(output_bytes_);
  const auto scratch = plan_->arena_bytes > 0 ? device.allocate(plan_->arena_bytes) : nullptr;
  void* const target = output->data();
  try {
    device.enter(1, [&] {
      plan_->launches[0].kernel->run({{sources.data(), instruction.inputs.size()},
                                      {&target, 1},
                                      scratch ? scratch->data() : nullptr});
    });
  } catch (...) {
    rethrow_with_context(describe(instruction.node));
  }
  return Buffer::view(std::move(output), plan_->type_of(instruction.outputs[0]));
}

}  // namespace troupe
