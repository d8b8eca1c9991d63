#include "devices/plan/execute/single_kernel_plan.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {

std::optional<SingleKernelPlan> SingleKernelPlan::of(const std::shared_ptr<const Plan>& plan) {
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
  const auto& inputs = plan_->instructions[0].inputs;
  const auto& parameters = plan_->parameters;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto found = std::ranges::find(parameters, inputs[i].storage);
    parameters_[i] = found == parameters.end() ? -1 : static_cast<int>(found - parameters.begin());
    constants_[i] = plan_->on_device(inputs[i].storage).data();
  }
}

Tensor SingleKernelPlan::run(std::span<const Tensor* const> arguments) const {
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
