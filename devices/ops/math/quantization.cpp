// Ops that map numbers to a few levels.
#include "devices/ops/math/quantization.hpp"

#include <algorithm>

#include "devices/ops/schema/number_kinds.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {
namespace {

Types bucketize(const Operation& op) {
  kinds::checked(op.dtype(0), kinds::reals);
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

Types with_stated_range(const Operation& op) {
  const auto [low, high] = stated_range(op);
  require(low < high, "min {} must be less than max {}", low, high);
  return {values_of(op, op.input_count())};
}

/// The last two inputs are the range. A gradient also has one output for each of them.
Types with_range_of(const Operation& op, const Shape& shape) {
  const int count = op.input_count() - 2;
  const TensorType bound{DType::float32, shape};
  op.require_type(count, bound);
  op.require_type(count + 1, bound);
  if (count == 1) return {values_of(op, count)};
  return {values_of(op, count), bound, bound};
}

Types with_one_range(const Operation& op) {
  return with_range_of(op, {});
}

Types with_range_per_channel(const Operation& op) {
  const Shape& shape = op.shape(0);
  require(shape.rank() > 0, "a scalar has no channels");
  return with_range_of(op, {shape[shape.rank() - 1]});
}

}  // namespace

QuantLevels QuantLevels::of(const Operation& op) {
  const auto bits = op.attributes().get<std::int64_t>("num_bits", 8);
  require(bits >= 2 && bits <= 16, "num_bits must be from 2 to 16, got {}", bits);
  return {op.attributes().get("narrow_range", false) ? 1.0F : 0.0F,
          static_cast<float>((1 << bits) - 1)};
}

std::pair<float, float> stated_range(const Operation& op) {
  return {op.attributes().get("min", -6.0F), op.attributes().get("max", 6.0F)};
}

OpDefinitions quantization_ops() {
  constexpr Family family = Family::own_kernel;
  const std::vector<std::string_view> levels{"num_bits", "narrow_range"};
  const std::vector<std::string_view> levels_and_range{"num_bits", "narrow_range", "min", "max"};
  const std::vector<OutputName> gradients{"backprops_wrt_input", "backprop_wrt_min",
                                          "backprop_wrt_max"};
  return {
      {"Bucketize", {1}, family, bucketize, {"boundaries"}},
      {"FakeQuantWithMinMaxArgs", {1}, family, with_stated_range, levels_and_range},
      {"FakeQuantWithMinMaxArgsGradient", {2}, family, with_stated_range, levels_and_range},
      {"FakeQuantWithMinMaxVars", {3}, family, with_one_range, levels},
      {"FakeQuantWithMinMaxVarsGradient", {4, 3}, family, with_one_range, levels, gradients},
      {"FakeQuantWithMinMaxVarsPerChannel", {3}, family, with_range_per_channel, levels},
      {"FakeQuantWithMinMaxVarsPerChannelGradient",
       {4, 3},
       family,
       with_range_per_channel,
       levels,
       gradients},
  };
}

}  // namespace troupe
