#include "devices/ops/reduction.hpp"

#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

// Short enough to share a long axis among threads, and to keep sums accurate.
constexpr std::int64_t group_length = 1024;

Formula formula_of(const std::string& op) {
  if (op == "Prod") return Formula::multiply;
  if (op == "Max") return Formula::maximum;
  return op == "Min" ? Formula::minimum : Formula::add;
}

std::vector<bool> reduced_axes(const Operation& op) {
  const int rank = op.shape(0).rank();
  if (op.op() == "BiasAddGrad") {
    op.require_channels_last();
    require(rank >= 2, "the gradient must have at least 2 dimensions, got {}", op.shape(0));
    std::vector reduced(rank, true);
    reduced.back() = false;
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

std::vector<Reduction::Pass> plan_passes(const Shape& shape, const std::vector<bool>& reduced) {
  std::vector<Reduction::Pass> passes;
  std::int64_t inner = 1;
  for (int axis = shape.rank(); axis > 0;) {
    if (!reduced[axis - 1]) {
      inner *= shape[--axis];
      continue;
    }
    std::int64_t length = 1;
    while (axis > 0 && reduced[axis - 1]) length *= shape[--axis];
    while (length != 1) {
      passes.push_back({shape.elements(0, axis), length, inner, group_length});
      length = passes.back().groups();
    }
  }
  if (passes.empty()) passes.push_back({1, 1, inner, 1});
  return passes;
}

void require_number(const Operation& op) {
  require(is_floating(op.dtype(0)) || is_integer(op.dtype(0)), "cannot reduce {}", op.dtype(0));
}

Types reduce(const Operation& op) {
  require_number(op);
  return {{op.dtype(0), Reduction::of(op).result}};
}

Types search(const Operation& op) {
  require_number(op);
  const Shape& input = op.shape(0);
  const int axis = resolve_axis(op.integer(1), input.rank());
  require(input[axis] > 0, "axis {} of {} is empty", axis, input);
  const DType dtype = op.attributes().get("output_type", DType::int64);
  if (dtype != DType::int32 && dtype != DType::int64) {
    fail(Code::unimplemented, "output_type {} is not supported", dtype);
  }
  Ints dims(input.begin(), input.end());
  dims.erase(dims.begin() + axis);
  return {{dtype, Shape(dims)}};
}

}  // namespace

Reduction Reduction::of(const Operation& op) {
  const Shape& input = op.shape(0);
  const std::vector<bool> reduced = reduced_axes(op);
  Reduction reduction{.formula = formula_of(op.op()), .passes = plan_passes(input, reduced)};
  std::int64_t count = 1;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced[axis]) {
      reduction.result.push_back(input[axis]);
      continue;
    }
    count *= input[axis];
    if (op.attributes().get("keep_dims", false)) reduction.result.push_back(1);
  }
  if (op.op() == "Mean") reduction.divisor = count;
  return reduction;
}

std::int64_t Reduction::intermediate_elements() const {
  std::int64_t total = 0;
  for (const Pass& pass : passes) total += pass.written();
  return total - passes.back().written();
}

Reduction::Pass search_of(const Operation& op) {
  const Shape& input = op.shape(0);
  const int axis = resolve_axis(op.integer(1), input.rank());
  return {input.elements(0, axis), input[axis], input.elements(axis + 1, input.rank()),
          input[axis]};
}

OpDefinitions reduction_ops() {
  return {
      {"Sum", {2}, Family::reduction, reduce, {"keep_dims"}},
      {"Mean", {2}, Family::reduction, reduce, {"keep_dims"}},
      {"Prod", {2}, Family::reduction, reduce, {"keep_dims"}},
      {"Max", {2}, Family::reduction, reduce, {"keep_dims"}},
      {"Min", {2}, Family::reduction, reduce, {"keep_dims"}},
      {"BiasAddGrad", {1}, Family::reduction, reduce, {"data_format"}},
      {"ArgMax", {2}, Family::own_kernel, search, {"output_type"}},
      {"ArgMin", {2}, Family::own_kernel, search, {"output_type"}},
  };
}

}  // namespace troupe
