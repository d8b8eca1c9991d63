#include "devices/cuda/kernels/pipeline.hpp"

#include <algorithm>

#include "devices/common/strided_copy.hpp"
#include "devices/core/shared_constants.hpp"
#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"

namespace troupe::cuda {
namespace {

bool is_zero(const Ints& margins) {
  return std::ranges::count(margins, 0) == std::ssize(margins);
}

Tensor transpose_on_host(const Tensor& tensor, const Ints& order, const Shape& transposed) {
  const Ints strides = strides_of(tensor.shape());
  StridedView from;
  for (int i = 0; i < transposed.rank(); ++i) from.push_back(transposed[i], strides[order[i]]);
  const StridedView to = whole(transposed);
  const TensorBuilder result(tensor.dtype(), transposed);
  copy_elements(tensor.dtype(), to.elements(), tensor.data(), {from, 0}, result.data, {to, 0});
  return result.tensor;
}

}  // namespace

Pipeline::Array Pipeline::apply(KernelPtr kernel, const Arrays& inputs, const TensorType& output) {
  Array result = temporary(output);
  add(std::move(kernel), inputs, {result});
  return result;
}

Pipeline::Array Pipeline::rearranged(std::string op, const Array& array,
                                     const std::vector<Tensor>& settings) {
  GraphNode node{.op = std::move(op)};
  std::vector<Operand> operands{{array.type}};
  Arrays arrays{array};
  for (const Tensor& setting : settings) {
    operands.push_back({type_of(setting), &setting});
    // The constant stays on the host, because the kernel reads it only when it is prepared.
    arrays.push_back(constant(setting));
  }
  const Operation operation(node, std::move(operands));
  node.types = infer_types(operation);
  return apply(rearrange(operation, stream_), arrays, operation.output());
}

Pipeline::Array Pipeline::transposed(const Array& array, const Ints& order) {
  Shape shape;
  Ints moved;
  for (const std::int64_t axis : order) {
    const std::int64_t size = array.type.shape[static_cast<int>(axis)];
    shape.push_back(size);
    if (size > 1) moved.push_back(axis);
  }
  if (std::ranges::is_sorted(moved)) return array.reshaped(shape);
  const Tensor permutation = index_tensor(order, DType::int64);
  if (!array.constant) return rearranged("Transpose", array, {permutation});
  prepacked_input_ = array.place;
  Fingerprinter recipe;
  recipe.add(stream_.get());
  recipe.add_type(*array.constant);
  recipe.add_values(permutation);
  return constant(derived_from(*array.constant, recipe.finish(), [&] {
    return stream_->upload(transpose_on_host(*array.constant, order, shape));
  }));
}

Pipeline::Array Pipeline::padded(const Array& array, const Ints& margins) {
  if (is_zero(margins)) return array;
  return rearranged("Pad", array,
                    {index_tensor(margins, DType::int64, {array.type.shape.rank(), 2})});
}

Pipeline::Array Pipeline::cropped(const Array& array, const Ints& margins) {
  if (is_zero(margins)) return array;
  Ints corner;
  Ints size;
  for (int i = 0; i < array.type.shape.rank(); ++i) {
    corner.push_back(margins[2 * i]);
    size.push_back(array.type.shape[i] - margins[2 * i] - margins[(2 * i) + 1]);
  }
  return rearranged("Slice", array,
                    {index_tensor(corner, DType::int64), index_tensor(size, DType::int64)});
}

KernelPtr Pipeline::finish(const Array& result) {
  KernelPtr kernel = assemble(result);
  Kernel::Needs needs = kernel->needs();
  needs.prepacked_input = prepacked_input_;
  return make_kernel([kernel = std::move(kernel)](const KernelCall& call) { kernel->run(call); },
                     needs);
}

}  // namespace troupe::cuda
