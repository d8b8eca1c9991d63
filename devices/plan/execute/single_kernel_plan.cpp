#include "devices/plan/execute/single_kernel_plan.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "devices/plan/compile/plan_template.hpp"
#include "devices/plan/passes/evaluate.hpp"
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
    : plan_(std::move(plan)),
      output_(plan_->types[plan_->results[0].type]),
      output_bytes_(output_.byte_size()),
      scratch_bytes_(plan_->arena_bytes) {
  if (plan_->instructions.empty()) {
    parameters_[0] = parameter_in(*plan_, plan_->results[0].storage);
    return;
  }
  kernel_ = plan_->launches[0].kernel;
  const auto& inputs = plan_->instructions[0].inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    parameters_[i] = parameter_in(*plan_, inputs[i].storage);
    constants_[i] = plan_->on_device(inputs[i].storage).data();
  }
}

bool SingleKernelPlan::is_resizable_as(const GraphNode& node) const {
  if (!plan_->device->is_host()) return false;
  if (!kernel_) {
    const OpDefinition& op = definition_of(node.op);
    return parameters_[0] == 0 && (op.family == Family::view || op.has(Trait::identity));
  }
  const Plan::Instruction& instruction = plan_->instructions[0];
  for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
    if (parameters_[i] >= 0 && parameters_[i] != i) return false;
  }
  return instruction.node.op == node.op && instruction.inputs.size() == node.inputs.size();
}

std::optional<SingleKernelPlan> SingleKernelPlan::resized(const GraphNode& node,
                                                          std::span<const Tensor* const> arguments,
                                                          std::span<const int> constants) const {
  std::optional<SingleKernelPlan> copy = *this;
  bool fits = false;
  // If the inputs are invalid, a full build reports why.
  catch_status([&] { fits = copy->resize(node, arguments, constants); });
  if (!fits) copy.reset();
  return copy;
}

bool SingleKernelPlan::resize(const GraphNode& node, std::span<const Tensor* const> arguments,
                              std::span<const int> constants) {
  std::vector<Operand> operands;
  operands.reserve(arguments.size());
  for (const Tensor* argument : arguments) operands.push_back({type_of(*argument)});
  own_constants_.clear();
  own_constants_.reserve(constants.size());
  for (const int input : constants) {
    operands[input].constant = arguments[input];
    if (!kernel_) continue;
    // The kernel outlasts the call, and the caller may overwrite memory that it has lent.
    own_constants_.push_back(TensorBuilder::copy_of(*arguments[input]).tensor);
    operands[input].constant = &own_constants_.back();
    constants_.at(input) = own_constants_.back().data();
  }
  Operation operation(kernel_ ? plan_->instructions[0].node : node, std::move(operands));
  const bool is_identity = operation.definition().family == Family::structure;
  operation.set_outputs(is_identity ? operation.input_types() : infer_types(operation));
  if (operation.outputs().size() != 1 || operation.output().dtype != output_.dtype) return false;
  output_ = operation.output();
  output_bytes_ = output_.byte_size();
  if (!kernel_) return true;
  if (!needs_kernel(operation) || estimate_work(operation) >= min_parallel_work) return false;
  kernel_ = plan_->device->prepare(operation, 1);
  scratch_bytes_ = kernel_->needs().scratch_bytes;
  return true;
}

Tensor SingleKernelPlan::run(std::span<const Tensor* const> arguments) const {
  if (!kernel_) return arguments[parameters_[0]]->reshaped(output_.shape);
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
  const auto scratch = scratch_bytes_ > 0 ? device.allocate(scratch_bytes_) : nullptr;
  void* const target = output->data();
  try {
    device.enter(1, [&] {
      kernel_->run({{sources.data(), instruction.inputs.size()},
                    {&target, 1},
                    scratch ? scratch->data() : nullptr});
    });
  } catch (...) {
    rethrow_with_context(describe(instruction.node));
  }
  return Buffer::view(std::move(output), output_);
}

}  // namespace troupe
