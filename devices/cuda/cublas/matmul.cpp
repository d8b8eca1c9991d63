#include "devices/cuda/cublas/contraction.hpp"
#include "devices/cuda/kernels/channelwise.hpp"
#include "devices/cuda/kernels/library_kernels.hpp"
#include "devices/cuda/kernels/pipeline.hpp"

namespace troupe::cuda {
namespace {

/// With a single matrix on the right, a batch on the left is only more rows.
std::optional<StridedMatMul> single_matmul(const Operation& op) {
  if (op.op() == "Einsum") return {};
  MatMulDims sizes = MatMulDims::of(op);
  const std::int64_t batch = batch_shape(op.shape(0)).elements();
  if (batch_shape(op.shape(1)).elements() > 1 || (batch > 1 && sizes.transpose_a)) return {};
  sizes.rows *= batch;
  return StridedMatMul::dense(op.output().dtype, sizes);
}

/// Transposes `values`, which is array number `array` of `from`, to its layout in `to`.
Pipeline::Array relayout(Pipeline& pipeline, const Pipeline::Array& values, int array,
                         const Contraction& from, const Contraction& to) {
  const Ints stored = from.stored_order(array);
  Shape shape;
  for (const std::int64_t axis : stored) shape.push_back(from.axes[axis].size);
  Ints order = to.stored_order(array);
  for (std::int64_t& axis : order) axis = std::ranges::find(stored, axis) - stored.begin();
  return pipeline.transposed(values.reshaped(shape), order);
}

KernelPtr contract(const Operation& op, const StreamPtr& stream) {
  const Contraction given = Contraction::of(op).value();
  if (const auto matmul = given.in_place()) return multiply(*matmul, {}, stream);
  const Contraction sorted = given.sorted();
  Pipeline pipeline(op, stream);
  const Pipeline::Array result =
      pipeline.apply(multiply(sorted.in_place().value(), {}, stream),
                     {relayout(pipeline, pipeline.input(0), 0, given, sorted),
                      relayout(pipeline, pipeline.input(1), 1, given, sorted)},
                     op.output());
  return pipeline.finish(relayout(pipeline, result, 2, sorted, given));
}

KernelPtr matmul(const Operation& op, const StreamPtr& stream) {
  const Epilogue epilogue = Epilogue::of(op.attributes());
  if (const auto single = single_matmul(op)) return multiply(*single, epilogue, stream);
  return followed_by(contract(op, stream), epilogue, op.output(), stream);
}

bool accepts_matmul(const Operation& op) {
  const auto suits = [&](const TensorType& type) {
    return type.dtype == op.output().dtype && suits_libraries(type);
  };
  if (!suits(op.output()) || !std::ranges::all_of(op.input_types(), suits)) return false;
  if (single_matmul(op)) return true;
  const auto contraction = Contraction::of(op);
  return contraction && (contraction->in_place() || contraction->sorted().in_place());
}

}  // namespace

std::optional<KernelEntry> find_matmul(std::string_view op) {
  if (op != "MatMul" && op != "Einsum" && !op.starts_with("BatchMatMul")) return {};
  return KernelEntry{matmul, accepts_matmul};
}

}  // namespace troupe::cuda
