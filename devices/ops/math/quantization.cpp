// Ops that map numbers to a few levels.
#include "devices/ops/math/quantization.hpp"

#include <algorithm>

#include "devices/ops/schema/registry.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

Types bucketize(const Operation& op) {
  require(std::ranges::is_sorted(op.attributes().list<float>("boundaries")),
          "the boundaries are not sorted");
  return {{DType::int32, op.shape(0)}};
}

/// Checks the first `count` inputs: the values, or a gradient and the values.
TensorType values_of(const Operation& op, int count) {
  QuantLevels::of(op);
  const TensorType type{DType::float32, op.shape(0)};
  for (int i = 0; i < count; ++i) op.require_type(i, type);
  return type;
}

Types fake_quant_with_args(const Operation& op) {
  const auto [low, high] = stated_range(op);
  require(low < high, "min {} must be less than max {}", low, high);
  return {values_of(op, op.input_count())};
}

/// The last two inputs are the range. A gradient also has one output for each of them.
Types fake_quant_with_bounds(const Operation& op, const Shape& shape) {
  const int count = op.input_count() - 2;
  const TensorType bound{DType::float32, shape};
  op.require_type(count, bound);
  op.require_type(count + 1, bound);
  if (count == 1) return {values_of(op, count)};
  return {values_of(op, count), bound, bound};
}

Types fake_quant_with_vars(const Operation& op) {
  return fake_quant_with_bounds(op, {});
}

Types fake_quant_per_channel(const Operation& op) {
  const Shape& shape = op.shape(0);
  require(shape.rank() > 0, "a scalar has no channels");
  return fake_quant_with_bounds(op, {shape[shape.rank() - 1]});
}

}  // namespace

QuantLevels QuantLevels::of(const Operation& op) {
  const auto bits = op.attribute<std::int64_t>("num_bits");
  require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, got {}", bits);
  return {op.attribute<bool>("narrow_range") ? 1.0F : 0.0F, static_cast<float>((1 << bits) - 1)};
}

std::pair<float, float> stated_range(const Operation& op) {
  return {op.attribute<float>("min"), op.attribute<float>("max")};
}

OpRegistrations quantization_ops() {
  const std::string levels = "num_bits = 8, narrow_range = false";
  return {
      {"Bucketize(input: T) -> output: int32; T in reals, boundaries: list(float)", bucketize},
      {"FakeQuantWithMinMaxArgs(inputs: float32) -> outputs: float32; min = -6.0, max = 6.0, " +
           levels,
       fake_quant_with_args},
      {"FakeQuantWithMinMaxArgsGradient(gradients, inputs: float32) -> backprops: float32; "
       "min = -6.0, max = 6.0, " +
           levels,
       fake_quant_with_args},
      {"FakeQuantWithMinMaxVars(inputs, min, max: float32) -> outputs: float32; " + levels,
       fake_quant_with_vars},
      {"FakeQuantWithMinMaxVarsGradient(gradients, inputs, min, max: float32) "
       "-> backprops_wrt_input, backprop_wrt_min, backprop_wrt_max: float32; " +
           levels,
       fake_quant_with_vars},
      {"FakeQuantWithMinMaxVarsPerChannel(inputs, min, max: float32) -> outputs: float32; " +
           levels,
       fake_quant_per_channel},
      {"FakeQuantWithMinMaxVarsPerChannelGradient(gradients, inputs, min, max: float32) "
       "-> backprops_wrt_input, backprop_wrt_min, backprop_wrt_max: float32; " +
           levels,
       fake_quant_per_channel},
  };
}

}  // namespace troupe
