#include "devices/ops/schema/operation.hpp"

#include <utility>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {

Operation::Operation(const GraphNode& node, std::vector<Operand> inputs)
    : node_(&node), inputs_(std::move(inputs)) {}

Operation::Operation(const GraphNode& node, const Graph& graph) : node_(&node) {
  inputs_.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    inputs_.push_back({*graph.type(input), graph.known(input), graph.symbol(input)});
  }
}

const OpDefinition& Operation::definition() const {
  if (definition_ == nullptr) definition_ = &definition_of(op());
  return *definition_;
}

const Attribute* Operation::default_of(std::string_view name) const {
  const OpSchema::AttributeSpec* spec = definition().find_attribute(name);
  if (spec == nullptr) return nullptr;
  require(spec->default_value.has_value(), "attribute '{}' is missing", name);
  return &*spec->default_value;
}

void Operation::refuse_input_count() const {
  fail(Code::invalid_argument, "{} inputs are too few", input_count());
}

Types Operation::input_types() const {
  Types types;
  types.reserve(inputs_.size());
  for (const Operand& input : inputs_) types.push_back(input.type);
  return types;
}

const Tensor& Operation::value(int index) const {
  if (constant(index) == nullptr) throw ValueNeeded(index);
  return *constant(index);
}

Ints Operation::ints(int index) const {
  require_index_dtype(index);
  const auto copy = [](auto values) { return Ints(values.begin(), values.end()); };
  const Tensor& tensor = value(index);
  return tensor.dtype() == DType::int32 ? copy(tensor.values<std::int32_t>())
                                        : copy(tensor.values<std::int64_t>());
}

std::int64_t Operation::integer(int index) const {
  require(shape(index).elements() == 1, "input {} must be a scalar, got shape {}", index,
          shape(index));
  return ints(index).front();
}

Shape Operation::shape_value(int index) const {
  require(shape(index).rank() <= 1, "input {} must be a vector, got shape {}", index, shape(index));
  return Shape(ints(index));
}

void Operation::require_rank(int index, int rank) const {
  require(shape(index).rank() == rank, "input {} must have {} dimensions, got shape {}", index,
          rank, shape(index));
}

void Operation::require_type(int index, const TensorType& type) const {
  if (input(index) == type) return;
  fail(Code::invalid_argument, "input {} must be {}, got {}", index, to_string(type),
       to_string(input(index)));
}

void Operation::require_index_dtype(int index) const {
  require(dtype(index) == DType::int32 || dtype(index) == DType::int64,
          "input {} must be int32 or int64, got {}", index, dtype(index));
}

DType Operation::common_dtype(int first, int last) const {
  for (int i = first + 1; i < last; ++i) {
    require(dtype(i) == dtype(first), "input {} is {} but input {} is {}", first, dtype(first), i,
            dtype(i));
  }
  return dtype(first);
}

int resolve_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} dimensions", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Tensor index_tensor(const Ints& values, DType dtype, const Shape& shape) {
  return Tensor::from(values, shape).converted(dtype);
}

Tensor index_tensor(const Ints& values, DType dtype) {
  return index_tensor(values, dtype, {std::ssize(values)});
}

}  // namespace troupe
