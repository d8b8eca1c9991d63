#include "devices/ops/support/rows.hpp"
#include "runtime/c_api/core/status.hpp"
#include "runtime/c_api/core/tensor.hpp"
#include "runtime/c_api/shapes/shape_refiner.hpp"
#include "tensorflow/c/tf_shapes.h"

namespace troupe::c_api {
namespace {

/// Calls `body` with the refiner of the graph, which is locked meanwhile.
template <class Body>
auto with_refiner(TF_Graph* graph, TF_Output output, const Body& body) {
  require(graph != nullptr, "the graph is null");
  const std::scoped_lock lock(graph->mutex);
  require_output(*graph, output);
  return with_context("tensor '" + input_name(output) + "'",
                      [&] { return body(ShapeRefiner::of(*graph)); });
}

PartialShape static_shape(TF_Graph* graph, TF_Output output) {
  return with_refiner(graph, output, [&](ShapeRefiner& refiner) { return refiner.shape(output); });
}

}  // namespace
}  // namespace troupe::c_api

using namespace troupe;
using namespace troupe::c_api;

int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status) {
  return report_to(status, [&] { return inference::rank_of(static_shape(graph, output)); }, -1);
}

void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int num_dims,
                            TF_Status* status) {
  report_to(status, [&] {
    const PartialShape shape = static_shape(graph, output);
    require(num_dims == inference::rank_of(shape), "tensor '{}' has shape {}, and so not rank {}",
            input_name(output), shape, num_dims);
    if (shape.dims) std::ranges::copy(*shape.dims, array_of(dims, num_dims, "sizes").begin());
  });
}

void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int num_dims,
                            TF_Status* status) {
  report_to(status, [&] {
    PartialShape stated;
    if (num_dims != -1) {
      const auto sizes = array_of(dims, num_dims, "sizes");
      require(num_dims <= inference::max_static_rank, "a shape cannot have {} sizes", num_dims);
      for (const std::int64_t size : sizes) require(size >= -1, "a size cannot be {}", size);
      stated.dims.emplace(sizes.begin(), sizes.end());
    }
    with_refiner(graph, output, [&](ShapeRefiner& refiner) { refiner.refine(output, stated); });
  });
}

unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output, TF_Tensor** result,
                                     TF_Status* status) {
  return report_to(status, [&]() -> unsigned char {
    require(result != nullptr, "the place for the result is null");
    *result = nullptr;
    const auto value =
        with_refiner(graph, output, [&](ShapeRefiner& refiner) { return refiner.value(output); });
    // The refiner keeps small values, and the caller may write to its own.
    if (value) *result = to_c(TensorBuilder::copy_of(*value).tensor).release();
    return value ? 1 : 0;
  });
}
