#include "devices/shapes/context.hpp"

#include "messages/core/dtypes.hpp"

namespace troupe::inference {

Context::Context(const GraphNode& node, std::vector<const StaticTensor*> inputs,
                 ConstantSource constants, std::span<StaticTensor> outputs)
    : operation_(node, std::vector<Operand>()),
      inputs_(std::move(inputs)),
      constants_(constants),
      outputs_(outputs) {
  for (const StaticTensor* input : inputs_) shapes_.push_back(input->shape);
}

int Context::checked(int index) const {
  require(index >= 0 && index < input_count(), "{} inputs are too few", input_count());
  return index;
}

void Context::refine(int index, const PartialShape& implied) {
  shapes_[checked(index)] = merge_shapes(implied, shape(index));
}

std::optional<Ints> Context::ints(int index) const {
  const Tensor* tensor = is_integer(input(index).dtype) ? constant(index) : nullptr;
  if (tensor == nullptr) return {};
  const Tensor wide = tensor->converted(DType::int64);
  const auto values = wide.values<std::int64_t>();
  return Ints(values.begin(), values.end());
}

std::optional<std::int64_t> Context::integer(int index) const {
  const auto values = ints(index);
  if (!values) return {};
  require(values->size() == 1, "input {} must have one element, not {}", index, values->size());
  return values->front();
}

PartialShape Context::shape_value(int index) const {
  const std::int64_t length = dims(index, 1).front();
  if (input(index).listed.dims) return input(index).listed;
  const auto sizes = length <= max_static_rank ? ints(index) : std::nullopt;
  if (!sizes) return of_rank(length);
  for (const std::int64_t size : *sizes) require(size >= unknown, "a size cannot be {}", size);
  return {sizes};
}

StaticTensor& Context::output(int index) {
  require(index >= 0 && index < output_count(), "{} outputs are too few", output_count());
  return outputs_[index];
}

void Context::set_all(const PartialShape& shape) {
  for (StaticTensor& output : outputs_) output.shape = shape;
}

}  // namespace troupe::inference
