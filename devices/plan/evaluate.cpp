#include "devices/plan/evaluate.hpp"

#include <algorithm>

#include "devices/ops/registry.hpp"

namespace troupe {

Evaluation evaluate(const GraphNode& untyped, std::span<const Tensor> inputs, Device& host,
                    StepState& step, int threads) {
  const OpDefinition& definition = definition_of(untyped.op);
  if (const auto* rule = std::get_if<ValueRule>(&definition.rule)) {
    return {(*rule)(Operation(untyped, operands_of(inputs)))};
  }
  GraphNode node = untyped;
  const Operation operation(node, operands_of(inputs));
  node.types = infer_types(operation);
  if (definition.family == Family::view) return {{inputs[0].reshaped(operation.output().shape)}};

  const KernelPtr kernel = needs_kernel(node) ? host.prepare(operation, threads) : nullptr;
  std::vector<const void*> sources;
  for (const Tensor& input : inputs) sources.push_back(input.data());
  std::vector<void*> targets;
  std::vector<Tensor> outputs;
  for (const TensorType& type : *node.types) {
    outputs.push_back(
        Tensor::build(type.dtype, type.shape, [&](void* memory) { targets.push_back(memory); }));
  }
  if (kernel) {
    const auto scratch = host.allocate(kernel->needs().scratch_bytes);
    host.enter(threads, [&] { kernel->run({sources, targets, scratch->data(), threads, &step}); });
  }
  return {outputs, estimate_work(operation)};
}

std::vector<Operand> operands_of(std::span<const Tensor> inputs) {
  std::vector<Operand> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) operands.push_back({type_of(input), &input});
  return operands;
}

bool needs_kernel(const GraphNode& node) {
  const auto has_elements = [](const TensorType& type) { return type.shape.elements() > 0; };
  return std::ranges::any_of(node.types.value(), has_elements) || has_side_effects(node);
}

}  // namespace troupe
