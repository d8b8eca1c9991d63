#include "devices/ops/math/reduction.hpp"

#include "devices/ops/math/elementwise.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Formula formula_of(const std::string& op) {
  if (op == "Prod") return Formula::multiply;
  if (op == "Max") return Formula::maximum;
  if (op == "Min") return Formula::minimum;
  if (op == "All") return Formula::logical_and;
  return op == "Any" ? Formula::logical_or : Formula::add;
}

std::vector<bool> reduced_axes(const Operation& op) {
  const int rank = op.shape(0).rank();
  if (op.op() == "BiasAddGrad" || op.op() == "L2Loss") {
    std::vector reduced(rank, true);
    if (op.op() == "BiasAddGrad") reduced[bias_axis(op)] = false;
    return reduced;
  }
  std::vector<bool> reduced(rank);
  for (const std::int64_t entry : op.ints(1)) {
    const int axis = resolve_axis(entry, rank);
    require(!reduced[axis], "axis {} is repeated", axis);
    reduced[axis] = true;
  }
  return reduced;
}

std::vector<AxisReduction::Pass> plan_passes(const Shape& shape, const std::vector<bool>& reduced) {
  std::vector<AxisReduction::Pass> passes;
  std::int64_t inner = 1;
  for (int axis = shape.rank(); axis > 0;) {
    if (!reduced[axis - 1]) {
      inner *= shape[--axis];
      continue;
    }
    std::int64_t length = 1;
    while (axis > 0 && reduced[axis - 1]) length *= shape[--axis];
    while (length != 1) {
      passes.push_back({shape.elements(0, axis), length, inner, AxisReduction::max_group});
      length = passes.back().groups();
    }
  }
  if (passes.empty()) passes.push_back({1, 1, inner, 1});
  return passes;
}

Types reduce(const Operation& op) {
  return {{op.dtype(0), AxisReduction::of(op).result}};
}

int chosen_axis(const Operation& op) {
  op.require_rank(1, 0);
  return resolve_axis(op.integer(1), op.shape(0).rank());
}

Types arg_reduce(const Operation& op) {
  const Shape& input = op.shape(0);
  const int axis = chosen_axis(op);
  require(input[axis] > 0, "axis {} of {} is empty", axis, input);
  Ints dims(input.begin(), input.end());
  dims.erase(dims.begin() + axis);
  return {{op.attribute<DType>("output_type"), Shape(dims)}};
}

Types cumulative(const Operation& op) {
  chosen_axis(op);
  return {op.input(0)};
}

}  // namespace

AxisReduction AxisReduction::of(const Operation& op) {
  const Shape& input = op.shape(0);
  const std::vector<bool> reduced = reduced_axes(op);
  AxisReduction reduction{.formula = formula_of(op.op()), .passes = plan_passes(input, reduced)};
  std::int64_t count = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis]) {
      reduction.result.push_back(input[axis]);
      continue;
    }
    count *= input[axis];
    if (op.attribute<bool>("keep_dims")) reduction.result.push_back(1);
  }
  // Passes over one axis at a time could write far more than an empty input holds.
  if (input.elements() == 0) reduction.passes = {{1, 0, reduction.result.elements(), 1}};
  if (op.op() == "Mean") reduction.divisor = count;
  if (op.op() == "L2Loss") reduction.divisor = 2;
  return reduction;
}

std::int64_t AxisReduction::intermediate_elements() const {
  std::int64_t total = 0;
  for (const Pass& pass : passes) total += pass.written();
  return total - passes.back().written();
}

AxisReduction::Pass lines_of(const Operation& op) {
  const Shape& input = op.shape(0);
  const int axis = chosen_axis(op);
  return {input.elements(0, axis), input[axis], input.elements(axis + 1, input.rank()),
          input[axis]};
}

OpRegistrations reduction_ops() {
  return {
      {"Sum|Mean|Prod(input: T, axis: Tidx) -> output: T; "
       "T in numbers, Tidx in index = int32, keep_dims = false",
       Family::reduction, reduce},
      {"Max|Min(input: T, axis: Tidx) -> output: T; "
       "T in reals, Tidx in index = int32, keep_dims = false",
       Family::reduction, reduce},
      {"All|Any(input: bool, axis: Tidx) -> output: bool; "
       "Tidx in index = int32, keep_dims = false",
       Family::reduction, reduce},
      {"BiasAddGrad(out_backprop: T) -> output: T; "
       "T in numbers, data_format in 'NHWC'|'NCHW' = 'NHWC'",
       Family::reduction, reduce},
      {"EuclideanNorm(input: T, axis: Tidx) -> output: T; "
       "T in numbers, Tidx in index = int32, keep_dims = false",
       reduce},
      {"L2Loss(t: T) -> output: T; T in floats", reduce},
      {"ArgMax(input: T, dimension: Tidx) -> output: output_type; "
       "T in reals|bool, Tidx in index|int16 = int32, output_type in index|int16|uint16 = int64",
       arg_reduce},
      {"ArgMin(input: T, dimension: Tidx) -> output: output_type; "
       "T in reals|bool, Tidx in index = int32, output_type in index = int64",
       arg_reduce},
      {"Cumsum|Cumprod(x: T, axis: Tidx) -> out: T; "
       "T in numbers, Tidx in index = int32, exclusive, reverse: bool = false",
       cumulative},
      {"CumulativeLogsumexp(x: T, axis: Tidx) -> out: T; "
       "T in floats, Tidx in index = int32, exclusive, reverse: bool = false",
       cumulative},
  };
}

}  // namespace troupe
