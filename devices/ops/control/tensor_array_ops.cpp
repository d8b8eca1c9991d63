// TensorFlow 1's arrays and stacks. A handle is a variant that points to one. All these ops have
// side effects, and so keep their order.
#include "devices/ops/control/list_elements.hpp"
#include "devices/ops/control/sequence.hpp"
#include "devices/ops/control/tensor_array.hpp"
#include "devices/ops/control/variant.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {
namespace {

struct Stack {
  std::int64_t capacity = -1;
  Tensors elements;
};

TensorArray& array_input(const Operation& op) {
  TensorArray& array = *variant_as<std::shared_ptr<TensorArray>>(op.value(0), "a tensor array");
  if (array.is_closed()) fail(Code::not_found, "the tensor array has been closed");
  const DType stated = op.attributes().get("dtype", array.dtype());
  require(stated == array.dtype(), "the array holds {}, not {}", array.dtype(), stated);
  return array;
}

/// The last input, which only orders ops.
Tensor flow(const Operation& op) {
  return op.value(op.input_count() - 1);
}

Ints vector_input(const Operation& op, int input) {
  op.require_rank(input, 1);
  return op.ints(input);
}

Tensors create(const Operation& op) {
  const Attributes& attributes = op.attributes();
  const TensorArray::Rules rules{
      attributes.get<DType>("dtype"), attributes.get("element_shape", PartialShape()),
      attributes.get("dynamic_size", false), attributes.get("clear_after_read", true),
      attributes.get("identical_element_shapes", false)};
  return {make_variant(std::make_shared<TensorArray>(rules, scalar_index(op, 0))),
          Tensor::scalar(0.0F)};
}

Tensors gradient(const Operation& op) {
  return {make_variant(array_input(op).gradient(op.attributes().get<std::string>("source"))),
          flow(op)};
}

Tensors array_size(const Operation& op) {
  return {Tensor::scalar(static_cast<std::int32_t>(array_input(op).size()))};
}

Tensors close(const Operation& op) {
  array_input(op).close();
  return {};
}

Tensors array_read(const Operation& op) {
  return {array_input(op).read(scalar_index(op, 1))};
}

Tensors array_write(const Operation& op) {
  array_input(op).write(scalar_index(op, 1), op.value(2));
  return {flow(op)};
}

/// Of the rows of a result that has none.
Shape shape_of_absent_rows(const PartialShape& stated) {
  if (!is_complete(stated)) {
    fail(Code::unimplemented, "there are no elements, and their shape {} is open", stated);
  }
  return complete_shape(stated);
}

Tensors array_gather(const Operation& op) {
  TensorArray& array = array_input(op);
  const PartialShape stated = op.attributes().get("element_shape", PartialShape());
  array.narrow_element_shape(stated);
  Tensors pieces;
  for (const std::int64_t index : vector_input(op, 1)) pieces.push_back(array.read(index));
  const Shape shape = pieces.empty() ? shape_of_absent_rows(stated) : pieces[0].shape();
  for (const Tensor& piece : pieces) {
    require(piece.shape() == shape && stated.admits(shape),
            "elements of shapes {} and {} cannot be stacked as {}", shape, piece.shape(), stated);
  }
  return {join(pieces, {array.dtype(), with_rows(std::ssize(pieces), shape)})};
}

Tensors array_scatter(const Operation& op) {
  TensorArray& array = array_input(op);
  const Ints indices = vector_input(op, 1);
  require(row_count(op.value(2)) == std::ssize(indices), "{} indices do not fit the shape {}",
          indices.size(), op.shape(2));
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    array.write(indices[i], row_of(op.value(2), i));
  }
  return {flow(op)};
}

Tensors array_concat(const Operation& op) {
  TensorArray& array = array_input(op);
  const PartialShape stated = op.attributes().get("element_shape_except0", PartialShape());
  Tensors pieces;
  for (std::int64_t i = 0; i < array.size(); ++i) pieces.push_back(array.read(i));
  const Shape row = pieces.empty() ? shape_of_absent_rows(stated) : row_shape(pieces[0].shape());
  Shape total = with_rows(0, row);
  Ints lengths;
  for (const Tensor& piece : pieces) {
    require(row_shape(piece.shape()) == row && stated.admits(row),
            "elements of shapes {} and {} cannot be concatenated as rows of {}", pieces[0].shape(),
            piece.shape(), stated);
    lengths.push_back(row_count(piece));
    total = total.with(0, total[0] + lengths.back());
  }
  return {join(pieces, {array.dtype(), total}), index_tensor(lengths, DType::int64)};
}

Tensors array_split(const Operation& op) {
  TensorArray& array = array_input(op);
  const Tensors pieces = split_rows(op.value(1), vector_input(op, 2));
  array.grow_to(std::ssize(pieces));
  require(array.size() == std::ssize(pieces), "{} lengths do not fit an array of {} elements",
          pieces.size(), array.size());
  for (std::int64_t i = 0; i < array.size(); ++i) array.write(i, pieces[i]);
  return {flow(op)};
}

Stack& stack_input(const Operation& op) {
  return *variant_as<std::shared_ptr<Stack>>(op.value(0), "a stack");
}

Tensors create_stack(const Operation& op) {
  return {make_variant(std::make_shared<Stack>(Stack{scalar_index(op, 0)}))};
}

Tensors push(const Operation& op) {
  auto& [capacity, elements] = stack_input(op);
  require(capacity < 0 || std::ssize(elements) < capacity, "the stack is full, with {} elements",
          elements.size());
  Sequence::require_size(std::ssize(elements) + 1);
  if (op.dtype(1) == DType::variant) fail(Code::unimplemented, "a stack holds plain tensors only");
  return {elements.emplace_back(op.value(1))};
}

Tensors pop(const Operation& op) {
  Tensors& elements = stack_input(op).elements;
  require(!elements.empty(), "the stack is empty");
  Tensors top{std::move(elements.back())};
  elements.pop_back();
  return top;
}

OpDefinition array_op(std::string_view name, Arity arity, ValueRule rule,
                      std::vector<std::string_view> attributes = {},
                      std::vector<OutputName> outputs = {}) {
  return {name, arity, Family::data_dependent, rule, std::move(attributes), std::move(outputs),
          true};
}

}  // namespace

OpDefinitions tensor_array_ops() {
  const std::vector<std::string_view> creation{"dtype",
                                               "element_shape",
                                               "dynamic_size",
                                               "clear_after_read",
                                               "identical_element_shapes",
                                               "tensor_array_name"};
  OpDefinitions ops{
      array_op("TensorArrayV2", {1}, create, creation),
      array_op("TensorArrayV3", {1, 2}, create, creation, {"handle", "flow"}),
      array_op("TensorArrayGradV3", {2, 2}, gradient, {"source"}, {"grad_handle", "flow_out"}),
      array_op("StackV2", {1}, create_stack, {"elem_type", "stack_name"}),
      array_op("StackPushV2", {2}, push, {"swap_memory"}),
      array_op("StackPopV2", {1}, pop, {"elem_type"}),
  };
  const auto add_both = [&](std::string_view older, const OpDefinition& op) {
    ops.push_back(op);
    ops.emplace_back(op).name = older;
  };
  add_both("TensorArrayCloseV2", array_op("TensorArrayCloseV3", {1, 0}, close));
  add_both("TensorArrayConcatV2",
           array_op("TensorArrayConcatV3", {2, 2}, array_concat, {"dtype", "element_shape_except0"},
                    {"value", "lengths"}));
  add_both("TensorArrayGatherV2",
           array_op("TensorArrayGatherV3", {3}, array_gather, {"dtype", "element_shape"}));
  add_both("TensorArrayReadV2", array_op("TensorArrayReadV3", {3}, array_read, {"dtype"}));
  add_both("TensorArrayScatterV2", array_op("TensorArrayScatterV3", {4}, array_scatter));
  add_both("TensorArraySizeV2", array_op("TensorArraySizeV3", {2}, array_size));
  add_both("TensorArraySplitV2", array_op("TensorArraySplitV3", {4}, array_split));
  add_both("TensorArrayWriteV2", array_op("TensorArrayWriteV3", {4}, array_write));
  return ops;
}

}  // namespace troupe
