#include "troupe/ops.hpp"

#include "runtime/core/access.hpp"
#include "runtime/eager/execute.hpp"

namespace troupe {
namespace {

const Attributes no_attributes;

TensorHandle run(std::string_view op, const Inputs& inputs, const Attributes& attributes,
                 std::string_view device) {
  const ContextImplPtr& context = inputs.context();
  HandleDataList outputs = execute(*context, ScopeFrame::current(*context),
                                   {.op = &definition_of(op),
                                    .attributes = &attributes,
                                    .inputs = inputs.data(),
                                    .outputs = 1,
                                    .device = device});
  return Access::handle(context, std::move(outputs[0]));
}

/// Holds pointers, so that the operands are not copied.
using Operands = std::initializer_list<std::reference_wrapper<const TensorHandle>>;

TensorHandle apply(std::string_view op, Operands operands, std::string_view device,
                   const Attributes& attributes = no_attributes) {
  Inputs inputs;
  for (const TensorHandle& operand : operands) inputs.add(operand);
  return run(op, inputs, attributes, device);
}

/// An op whose second input lists axes or sizes.
TensorHandle apply_with(std::string_view op, const TensorHandle& x, const Ints& list,
                        std::string_view device, const Attributes& attributes = no_attributes) {
  const TensorHandle listed = Tensor::from(list);
  return apply(op, {x, listed}, device, attributes);
}

TensorHandle reduce(std::string_view op, const TensorHandle& x, const Ints& axes, bool keep_dims,
                    std::string_view device) {
  if (!axes.empty()) return apply_with(op, x, axes, device, {{"keep_dims", keep_dims}});
  if (!keep_dims) return apply_with(op, reshape(x, {-1}, device), {0}, device);
  // The rank may not be known yet.
  const TensorHandle first = 0;
  const TensorHandle step = 1;
  const TensorHandle rank = apply("Rank", {x}, device);
  const TensorHandle all = apply("Range", {first, rank, step}, device);
  return apply(op, {x, all}, device, {{"keep_dims", true}});
}

}  // namespace

TensorHandle add(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("AddV2", {a, b}, device);
}

TensorHandle subtract(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Sub", {a, b}, device);
}

TensorHandle multiply(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Mul", {a, b}, device);
}

TensorHandle divide(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("RealDiv", {a, b}, device);
}

TensorHandle floor_divide(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("FloorDiv", {a, b}, device);
}

TensorHandle remainder(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("FloorMod", {a, b}, device);
}

TensorHandle power(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Pow", {a, b}, device);
}

TensorHandle maximum(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Maximum", {a, b}, device);
}

TensorHandle minimum(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Minimum", {a, b}, device);
}

TensorHandle equal(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Equal", {a, b}, device);
}

TensorHandle not_equal(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("NotEqual", {a, b}, device);
}

TensorHandle less(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Less", {a, b}, device);
}

TensorHandle less_equal(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("LessEqual", {a, b}, device);
}

TensorHandle greater(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("Greater", {a, b}, device);
}

TensorHandle greater_equal(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("GreaterEqual", {a, b}, device);
}

TensorHandle logical_and(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("LogicalAnd", {a, b}, device);
}

TensorHandle logical_or(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("LogicalOr", {a, b}, device);
}

TensorHandle matmul(const TensorHandle& a, const TensorHandle& b, std::string_view device) {
  return apply("MatMul", {a, b}, device);
}

TensorHandle negative(const TensorHandle& x, std::string_view device) {
  return apply("Neg", {x}, device);
}

TensorHandle abs(const TensorHandle& x, std::string_view device) {
  return apply("Abs", {x}, device);
}

TensorHandle square(const TensorHandle& x, std::string_view device) {
  return apply("Square", {x}, device);
}

TensorHandle sqrt(const TensorHandle& x, std::string_view device) {
  return apply("Sqrt", {x}, device);
}

TensorHandle exp(const TensorHandle& x, std::string_view device) {
  return apply("Exp", {x}, device);
}

TensorHandle log(const TensorHandle& x, std::string_view device) {
  return apply("Log", {x}, device);
}

TensorHandle tanh(const TensorHandle& x, std::string_view device) {
  return apply("Tanh", {x}, device);
}

TensorHandle sigmoid(const TensorHandle& x, std::string_view device) {
  return apply("Sigmoid", {x}, device);
}

TensorHandle relu(const TensorHandle& x, std::string_view device) {
  return apply("Relu", {x}, device);
}

TensorHandle logical_not(const TensorHandle& x, std::string_view device) {
  return apply("LogicalNot", {x}, device);
}

TensorHandle shape_of(const TensorHandle& x, std::string_view device) {
  return apply("Shape", {x}, device);
}

TensorHandle zeros_like(const TensorHandle& x, std::string_view device) {
  return apply("ZerosLike", {x}, device);
}

TensorHandle ones_like(const TensorHandle& x, std::string_view device) {
  return apply("OnesLike", {x}, device);
}

TensorHandle sum(const TensorHandle& x, const Ints& axes, bool keep_dims, std::string_view device) {
  return reduce("Sum", x, axes, keep_dims, device);
}

TensorHandle mean(const TensorHandle& x, const Ints& axes, bool keep_dims,
                  std::string_view device) {
  return reduce("Mean", x, axes, keep_dims, device);
}

TensorHandle max(const TensorHandle& x, const Ints& axes, bool keep_dims, std::string_view device) {
  return reduce("Max", x, axes, keep_dims, device);
}

TensorHandle min(const TensorHandle& x, const Ints& axes, bool keep_dims, std::string_view device) {
  return reduce("Min", x, axes, keep_dims, device);
}

TensorHandle softmax(const TensorHandle& logits, std::string_view device) {
  return apply("Softmax", {logits}, device);
}

TensorHandle where(const TensorHandle& condition, const TensorHandle& if_true,
                   const TensorHandle& if_false, std::string_view device) {
  return apply("SelectV2", {condition, if_true, if_false}, device);
}

TensorHandle cast(const TensorHandle& x, DType dtype, std::string_view device) {
  return apply("Cast", {x}, device, {{"DstT", dtype}});
}

TensorHandle argmax(const TensorHandle& x, int axis, std::string_view device) {
  const TensorHandle scalar_axis = Tensor::scalar(axis);
  return apply("ArgMax", {x, scalar_axis}, device);
}

TensorHandle reshape(const TensorHandle& x, const Ints& shape, std::string_view device) {
  return apply_with("Reshape", x, shape, device);
}

TensorHandle broadcast_to(const TensorHandle& x, const Ints& shape, std::string_view device) {
  return apply_with("BroadcastTo", x, shape, device);
}

TensorHandle transpose(const TensorHandle& x, const Ints& order, std::string_view device) {
  return apply_with("Transpose", x, order, device);
}

TensorHandle concatenate(const Handles& parts, int axis, std::string_view device) {
  const TensorHandle along = axis;
  Inputs inputs(nullptr, parts);
  inputs.add(along);
  return run("ConcatV2", inputs, no_attributes, device);
}

TensorHandle stack(const Handles& parts, int axis, std::string_view device) {
  return run("Pack", Inputs(nullptr, parts), {{"axis", axis}}, device);
}

TensorHandle slice(const TensorHandle& x, const Ints& begin, const Ints& size,
                   std::string_view device) {
  const TensorHandle offsets = Tensor::from(begin);
  const TensorHandle sizes = Tensor::from(size);
  return apply("Slice", {x, offsets, sizes}, device);
}

TensorHandle gather(const TensorHandle& x, const TensorHandle& indices, int axis,
                    std::string_view device) {
  const TensorHandle along = axis;
  return apply("GatherV2", {x, indices, along}, device);
}

}  // namespace troupe
