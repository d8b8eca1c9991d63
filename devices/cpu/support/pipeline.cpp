#include "devices/cpu/support/pipeline.hpp"

#include "devices/common/strided_copy.hpp"
#include "devices/cpu/support/threads.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe::cpu {

void Pipeline::copy(const Array& source, const StridedView& from, const Array& target,
                    const StridedView& to) {
  if (from.elements() == 0) return;
  const auto run = [from, to, dtype = source.type.dtype](const KernelCall& call) {
    parallel_for(call.threads, from.elements(), [&](std::int64_t first, std::int64_t last) {
      copy_elements(dtype, last - first, call.inputs[0], {from, first}, call.outputs[0],
                    {to, first});
    });
  };
  add(make_kernel(run), {source}, {target});
}

Pipeline::Array Pipeline::apply(std::string op, const Arrays& inputs, Attributes attributes) {
  GraphNode node{.op = std::move(op), .attributes = std::move(attributes)};
  std::vector<Operand> operands;
  for (const Array& array : inputs) {
    operands.push_back({array.type, array.constant ? &*array.constant : nullptr});
  }
  const Operation operation(node, std::move(operands));
  node.types = infer_types(operation);
  Array result = temporary(operation.output());
  if (result.type.shape.elements() > 0) add(prepare_kernel(operation), inputs, {result});
  return result;
}

Pipeline::Array Pipeline::cast(const Array& array, DType dtype) {
  return array.type.dtype == dtype ? array : apply("Cast", {array}, {{"DstT", dtype}});
}

Pipeline::Array Pipeline::gather(const Array& array, const StridedView& view, const Shape& shape) {
  if (view.is_contiguous() && view.elements() == array.type.shape.elements()) {
    return array.reshaped(shape);
  }
  Array result = temporary({array.type.dtype, shape});
  copy(array, view, result, whole(shape));
  return result;
}

KernelPtr Pipeline::finish(const Array& result) {
  if (!is_written_by_step(result)) {
    copy(result, whole(result.type.shape), output(), whole(result.type.shape));
  }
  return assemble(result);
}

KernelPtr computing_in(DType dtype, const Operation& op, KernelPtr kernel, int inputs) {
  bool fits = op.output().dtype == dtype;
  for (int i = 0; i < inputs; ++i) fits = fits && op.dtype(i) == dtype;
  if (fits) return kernel;
  Pipeline pipeline(op);
  Pipeline::Arrays arrays = pipeline.inputs();
  for (int i = 0; i < inputs; ++i) arrays[i] = pipeline.cast(arrays[i], dtype);
  const Pipeline::Array result = pipeline.temporary({dtype, op.output().shape});
  pipeline.add(std::move(kernel), arrays, {result});
  return pipeline.finish(pipeline.cast(result, op.output().dtype));
}

}  // namespace troupe::cpu
