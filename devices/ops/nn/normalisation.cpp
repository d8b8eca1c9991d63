#include "devices/ops/nn/normalisation.hpp"

#include <limits>

#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

constexpr std::string_view global_norm = "BatchNormWithGlobalNormalization";

Types fused_batch_norm(const Operation& op) {
  const BatchNorm norm = BatchNorm::of(op);
  const TensorType by_channel{DType::float32, {norm.channels}};
  op.require_type(norm.scale, by_channel);
  op.require_type(norm.offset, by_channel);
  for (const int statistic : {norm.mean, norm.variance}) {
    op.require_rank(statistic, 1);
    if (!norm.is_training || norm.momentum != 1) op.require_type(statistic, by_channel);
  }
  Types types{op.input(0), by_channel, by_channel, by_channel, by_channel};
  if (op.op().ends_with("V3")) types.push_back({DType::float32, {}});
  return types;
}

Types fused_batch_norm_grad(const Operation& op) {
  const TensorType by_channel{DType::float32, {BatchNorm::of(op).channels}};
  op.require_type(1, op.input(0));
  for (int i = 2; i < 5; ++i) op.require_type(i, by_channel);
  const TensorType unused{DType::float32, {0}};
  return {op.input(0), by_channel, by_channel, unused, unused};
}

Types global_batch_norm(const Operation& op) {
  op.require_rank(0, 4);
  for (int i = 1; i < 5; ++i) op.require_type(i, {op.dtype(0), {BatchNorm::of(op).channels}});
  return {op.input(0)};
}

Types local_response(const Operation& op) {
  op.require_rank(0, 4);
  LocalResponse::of(op);
  for (int i = 1; i < op.input_count(); ++i) op.require_type(i, op.input(0));
  return {op.input(0)};
}

}  // namespace

BatchNorm BatchNorm::of(const Operation& op) {
  const Shape& shape = op.shape(0);
  require(is_floating(op.dtype(0)) && (shape.rank() == 4 || shape.rank() == 5),
          "images must be floats with 4 or 5 dimensions, got {}", to_string(op.input(0)));
  const Attributes& attributes = op.attributes();
  const auto format = attributes.get<std::string>("data_format", "NHWC");
  const bool channels_first = format == "NCHW" || format == "NCDHW";
  require(channels_first || format == "NHWC" || format == "NDHWC", "data_format '{}' is unknown",
          format);
  const int axis = channels_first ? 1 : shape.rank() - 1;
  BatchNorm norm{.axis = axis,
                 .outer = shape.elements(0, axis),
                 .channels = shape[axis],
                 .inner = shape.elements(axis + 1, shape.rank()),
                 .epsilon = attributes.get("epsilon", 1e-4F),
                 .is_training = attributes.get("is_training", true),
                 .momentum = attributes.get("exponential_avg_factor", 1.0F)};
  if (op.op() != global_norm) return norm;
  norm.epsilon = attributes.get<float>("variance_epsilon");
  norm.is_training = false;
  norm.scales = attributes.get<bool>("scale_after_normalization");
  norm.mean = 1;
  norm.variance = 2;
  norm.offset = 3;
  norm.scale = 4;
  return norm;
}

bool BatchNorm::is_forward(std::string_view op) {
  return op == "FusedBatchNorm" || op == "FusedBatchNormV2" || op == "FusedBatchNormV3" ||
         op == global_norm;
}

LocalResponse LocalResponse::of(const Operation& op) {
  const Attributes& attributes = op.attributes();
  const auto radius = attributes.get<std::int64_t>("depth_radius", 5);
  require(radius >= 0 && radius < std::numeric_limits<std::int32_t>::max(),
          "depth_radius cannot be {}", radius);
  return {radius, attributes.get("bias", 1.0F), attributes.get("alpha", 1.0F),
          attributes.get("beta", 0.5F)};
}

OpDefinitions normalisation_ops() {
  constexpr Family family = Family::own_kernel;
  using Names = std::vector<std::string_view>;
  using Outputs = std::vector<OutputName>;
  const Names forward{"epsilon", "data_format", "is_training", "exponential_avg_factor"};
  const Names backward{"epsilon", "data_format", "is_training"};
  const Names global{"variance_epsilon", "scale_after_normalization"};
  const Names local{"depth_radius", "bias", "alpha", "beta"};
  const Outputs results{"y", "batch_mean", "batch_variance", "reserve_space_1", "reserve_space_2"};
  Outputs results_v3 = results;
  results_v3.emplace_back("reserve_space_3");
  const auto gradients = [](const char* fourth, const char* fifth) {
    return Outputs{"x_backprop", "scale_backprop", "offset_backprop", fourth, fifth};
  };
  const Outputs grads = gradients("reserve_space_3", "reserve_space_4");
  const Outputs grads_v3 = gradients("reserve_space_4", "reserve_space_5");
  return {
      {global_norm, {5}, family, global_batch_norm, global},
      {"FusedBatchNorm", {5, 5}, family, fused_batch_norm, forward, results},
      {"FusedBatchNormV2", {5, 5}, family, fused_batch_norm, forward, results},
      {"FusedBatchNormV3", {5, 6}, family, fused_batch_norm, forward, results_v3},
      {"FusedBatchNormGrad", {5, 5}, family, fused_batch_norm_grad, backward, grads},
      {"FusedBatchNormGradV2", {5, 5}, family, fused_batch_norm_grad, backward, grads},
      {"FusedBatchNormGradV3", {6, 5}, family, fused_batch_norm_grad, backward, grads_v3},
      {"LRN", {1}, family, local_response, local},
      {"LRNGrad", {3}, family, local_response, local},
  };
}

}  // namespace troupe
