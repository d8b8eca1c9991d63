#include "devices/ops/nn/window.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// "ksize" or "strides", with the channels last. The V2 ops take them as their last two inputs.
Extents setting(const Operation& op, const ImageFormat& format, std::string_view name) {
  const int input = op.input_count() - (name == "ksize" ? 2 : 1);
  Extents values = format.channels_last(
      op.op().ends_with("V2") ? op.ints(input) : op.attributes().get<Ints>(name), name);
  if (values.front() != 1) fail(Code::unimplemented, "pooling over the batch is not supported");
  return values;
}

Window window_over_channels(const Operation& op, const ImageFormat& format, const Shape& input,
                            const Extents& size, std::int64_t stride) {
  const std::int64_t group = size.back();
  if ((op.op() != "MaxPool" && op.op() != "MaxPoolV2") || format.channels_first ||
      size != Extents{1, 1, 1, group} || stride != group || input[3] % group != 0) {
    fail(Code::unimplemented,
         "only MaxPool pools over channels: within a pixel of NHWC, in groups that divide its {}",
         input[format.rank - 1]);
  }
  const std::int64_t pixels = input.elements(0, 3);
  return {.input = {pixels, 1, input[3], 1},
          .size = {1, group},
          .strides = {1, group},
          .dilations = {1, 1},
          .pad_before = {0, 0},
          .pad_after = {0, 0},
          .output = {pixels, 1, input[3] / group, 1}};
}

TensorType pooled_type(const Operation& op, int values = 0) {
  const DType dtype = op.dtype(values);
  require(is_floating(dtype) || is_integer(dtype), "{} cannot be pooled", dtype);
  const Window window = pooling_window(op);
  const std::int64_t group = setting(op, window.format, "ksize").back();
  if (group > 1) return {dtype, op.shape(0).with(3, op.shape(0)[3] / group)};
  return {dtype, window.format.stored(window.output)};
}

Types pool(const Operation& op) {
  return {pooled_type(op)};
}

Types max_pool_grad(const Operation& op) {
  const TensorType pooled = pooled_type(op);
  op.require_type(1, pooled);
  op.require_type(2, pooled);
  return {op.input(0)};
}

Types max_pool_grad_grad(const Operation& op) {
  const TensorType pooled = pooled_type(op);
  op.require_type(1, pooled);
  op.require_type(2, op.input(0));
  return {pooled};
}

Types avg_pool_grad(const Operation& op) {
  op.require_type(1, pooled_type(op, 1));
  return {{op.dtype(1), op.shape_value(0)}};
}

Types max_pool_with_argmax(const Operation& op) {
  const TensorType pooled = pooled_type(op);
  require(op.shape(0).elements() > 0, "images of shape {} are empty", op.shape(0));
  const DType index = op.attributes().get("Targmax", DType::int64);
  require(index == DType::int32 || index == DType::int64, "Targmax cannot be {}", index);
  return {pooled, {index, pooled.shape}};
}

Types max_pool_grad_with_argmax(const Operation& op) {
  op.require_type(1, pooled_type(op));
  op.require_index_dtype(2);
  op.require_type(2, {op.dtype(2), op.shape(1)});
  return {op.input(0)};
}

/// Each tap of each window counts as a few multiply-adds.
double pooling_work(const Operation& op) {
  constexpr double work_per_tap = 4;
  if (op.op() == "MaxPoolGradWithArgmax") return 0;
  const Window window = pooling_window(op);
  auto work = work_per_tap * static_cast<double>(window.output.elements());
  for (const std::int64_t size : window.size) work *= static_cast<double>(size);
  return work;
}

}  // namespace

Window pooling_window(const Operation& op) {
  const ImageFormat format = ImageFormat::of(op);
  const bool takes_sizes = op.op().starts_with("Avg") && op.op().ends_with("Grad");
  const Shape input = format.channels_last(takes_sizes ? op.shape_value(0) : op.shape(0));
  const Extents size = setting(op, format, "ksize");
  const Extents strides = setting(op, format, "strides");
  if (size.back() > 1 || (format.rank == 5 && strides.back() > 1)) {
    return window_over_channels(op, format, input, size, strides.back());
  }
  Window window{.format = format,
                .input = input,
                .size = Extents(size.begin() + 1, size.end() - 1),
                .strides = Extents(strides.begin() + 1, strides.end() - 1),
                .dilations = Extents(format.rank - 2, 1)};
  window.slide(op, window.in_channels());
  // So every window holds a pixel.
  for (int i = 0; i < format.rank - 2; ++i) {
    require(std::max(window.pad_before[i], window.pad_after[i]) < window.size[i],
            "the padding must be smaller than the window of {}", window.size[i]);
  }
  require(input.elements() > 0 || window.output.elements() == 0,
          "images of shape {} have nothing to pool", format.stored(input));
  return window;
}

OpDefinitions pooling_ops() {
  constexpr Family family = Family::own_kernel;
  using Names = std::vector<std::string_view>;
  const Names fixed{"ksize", "strides", "padding", "explicit_paddings", "data_format"};
  const Names fed{"padding", "data_format"};
  const Names argmax{"ksize", "strides", "padding", "include_batch_in_index"};
  OpDefinitions ops{
      {"AvgPool", {1}, family, pool, fixed},
      {"AvgPool3D", {1}, family, pool, fixed},
      {"AvgPool3DGrad", {2}, family, avg_pool_grad, fixed},
      {"AvgPoolGrad", {2}, family, avg_pool_grad, fixed},
      {"MaxPool", {1}, family, pool, fixed},
      {"MaxPool3D", {1}, family, pool, fixed},
      {"MaxPool3DGrad", {3}, family, max_pool_grad, fixed},
      {"MaxPool3DGradGrad", {3}, family, max_pool_grad_grad, fixed},
      {"MaxPoolGrad", {3}, family, max_pool_grad, fixed},
      {"MaxPoolGradGrad", {3}, family, max_pool_grad_grad, fixed},
      {"MaxPoolGradGradV2", {5}, family, max_pool_grad_grad, fed},
      {"MaxPoolGradV2", {5}, family, max_pool_grad, fed},
      {"MaxPoolGradWithArgmax", {3}, family, max_pool_grad_with_argmax, argmax},
      {"MaxPoolV2", {3}, family, pool, fed},
      {"MaxPoolWithArgmax", {1, 2}, family, max_pool_with_argmax, argmax, {"output", "argmax"}},
  };
  for (OpDefinition& op : ops) op.multiply_adds = pooling_work;
  return ops;
}

}  // namespace troupe
