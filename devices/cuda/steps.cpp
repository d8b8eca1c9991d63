#include "devices/cuda/steps.hpp"

#include <algorithm>

#include "devices/cpu/cpu_device.hpp"
#include "devices/cuda/kernel_table.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/evaluate.hpp"
#include "devices/shared_constants.hpp"

namespace troupe::cuda {
namespace {

bool is_zero(const Ints& margins) {
  return std::ranges::count(margins, 0) == std::ssize(margins);
}

}  // namespace

Steps::Array Steps::apply(KernelPtr kernel, const Arrays& inputs, const TensorType& output) {
  Array result = temporary(output);
  add(std::move(kernel), inputs, {result});
  return result;
}

Steps::Array Steps::rearranged(std::string op, const Array& array,
                               const std::vector<Tensor>& settings) {
  GraphNode node{.op = std::move(op)};
  std::vector<Operand> operands{{array.type}};
  Arrays arrays{array};
  for (const Tensor& setting : settings) {
    operands.push_back({type_of(setting), &setting});
    // It stays on the host: the kernel has read it by the time it runs.
    arrays.push_back(constant(setting));
  }
  const Operation operation(node, std::move(operands));
  node.types = infer_types(operation);
  return apply(prepare_kernel(operation, stream_), arrays, operation.output());
}

Steps::Array Steps::transposed(const Array& array, const Ints& order) {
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
  absorbed_input_ = array.place;
  Fingerprinter form;
  form.add(stream_.get());
  form.add_type(*array.constant);
  form.add_values(permutation);
  return constant(derived_from(*array.constant, form.finish(), [&] {
    StepState step;
    const std::array inputs{*array.constant, permutation};
    return stream_->upload(
        evaluate({.op = "Transpose"}, inputs, *make_cpu_device(1), step).outputs[0]);
  }));
}

Steps::Array Steps::padded(const Array& array, const Ints& margins) {
  if (is_zero(margins)) return array;
  return rearranged("Pad", array,
                    {index_tensor(margins, DType::int64, {array.type.shape.rank(), 2})});
}

Steps::Array Steps::cropped(const Array& array, const Ints& margins) {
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

KernelPtr Steps::finish(const Array& result) {
  KernelPtr kernel = Pipeline::finish(result);
  Kernel::Needs needs = kernel->needs();
  needs.absorbed_input = absorbed_input_;
  return make_kernel([kernel = std::move(kernel)](const KernelCall& call) { kernel->run(call); },
                     needs);
}

}  // namespace troupe::cuda
