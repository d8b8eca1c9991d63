#include "devices/cpu/gemm/packed_weights.hpp"

#include <algorithm>

#include "devices/core/shared_constants.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"
#include "devices/ops/math/matmul.hpp"

namespace troupe::cpu {
namespace {

void scale_panels(std::span<float> panels, std::int64_t depth, std::span<const float> by_column) {
  constexpr std::size_t width = avx::panel_width;
  std::vector<float> factors(by_column.begin(), by_column.end());
  factors.resize((factors.size() + width - 1) / width * width);
  for (std::size_t row = 0; row < panels.size() / width; ++row) {
    const float* own = &factors[row / depth * width];
#pragma omp simd
    for (std::size_t i = 0; i < width; ++i) panels[(row * width) + i] *= own[i];
  }
}

}  // namespace

Tensor packed_weights(const Operation& op, const Fingerprint& layout, std::int64_t floats,
                      FunctionRef<void(const float*, float*)> pack, std::int64_t panel_depth) {
  const Tensor* scale = deferred_scale(op.attributes());
  Fingerprinter recipe;
  recipe.add_fingerprint(layout);
  if (scale != nullptr) recipe.add_values(*scale);
  return derived_from(op.value(1), recipe.finish(), [&] {
    Tensor weights = op.value(1).converted(DType::float32);
    if (scale != nullptr && panel_depth == 0) weights = scale_channels(weights, *scale);
    return Tensor::build(DType::float32, {floats}, [&](void* packed) {
      pack(weights.values<float>().data(), static_cast<float*>(packed));
      if (scale == nullptr || panel_depth == 0) return;
      scale_panels({static_cast<float*>(packed), static_cast<std::size_t>(floats)}, panel_depth,
                   scale->values<float>());
    });
  });
}

Tensor plain_weights(const Operation& op) {
  const Tensor& weights = op.value(1);
  if (weights.dtype() == DType::float32 && deferred_scale(op.attributes()) == nullptr) {
    return weights;
  }
  const std::int64_t count = weights.shape().elements();
  return packed_weights(op, {}, count, [&](auto from, auto to) { std::copy_n(from, count, to); });
}

}  // namespace troupe::cpu
