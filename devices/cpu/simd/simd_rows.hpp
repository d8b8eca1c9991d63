#pragma once

#include <cstddef>

#include "devices/ops/nn/fused.hpp"

// Whole formulas on one row of floats, compiled as those of simd.hpp are. `out` may be the row.
namespace troupe::cpu::simd {

struct Exponentials {
  float peak;
  /// The sum of exp(logit - peak).
  float sum;
};

Exponentials softmax(const float* logits, float* out, std::size_t count);

void normalise(const LayerNorm& norm, const float* values, const float* scale, const float* offset,
               float* out, std::size_t count);

/// Within 2e-7 of the larger of 1 and |x|.
void gelu(const float* values, float* out, std::size_t count);
void tanh_gelu(const TanhGelu& form, const float* values, float* out, std::size_t count);

}  // namespace troupe::cpu::simd
