#include "devices/cpu/simd/simd_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

// Highway includes this file again for each instruction set.
#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/simd_rows.cpp"
#include <hwy/foreach_target.h>
//
#include "devices/cpu/simd/simd_formulas.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::simd::HWY_NAMESPACE {
namespace {

constexpr std::size_t lanes = hn::MaxLanes(tag);

/// A row's vector, which may be its last and reach beyond it.
struct Place {
  std::size_t start;
  std::size_t count;

  HWY_INLINE Vector load(const float* row, float filler = 0) const {
    if (count == lanes) return hn::LoadU(tag, row + start);
    Lanes part;
    part.fill(filler);
    std::copy_n(row + start, count, part.data());
    return hn::LoadU(tag, part.data());
  }

  HWY_INLINE void store(Vector vector, float* row) const {
    if (count == lanes) return hn::StoreU(vector, tag, row + start);
    Lanes part;
    hn::StoreU(vector, tag, part.data());
    std::copy_n(part.data(), count, row + start);
  }
};

template <class Body>
HWY_INLINE void for_each_place(std::size_t count, const Body& body) {
  const std::size_t rest = count % lanes;
  for (std::size_t start = 0; start < count - rest; start += lanes) body(Place{start, lanes});
  if (rest > 0) body(Place{count - rest, rest});
}

HWY_INLINE float total(Vector sums) {
  return hn::GetLane(hn::SumOfLanes(tag, sums));
}

/// For rows of a vector or more. The last vector overlaps the one before it, which is far quicker
/// than filling it up. A NaN need not win the maximum, because it spoils the sum.
HWY_INLINE Exponentials long_softmax(const float* logits, float* out, std::size_t count) {
  const std::size_t last = count - lanes;
  const Vector last_logits = hn::LoadU(tag, logits + last);
  Vector peaks = last_logits;
  for (std::size_t i = 0; i < last; i += lanes) peaks = hn::Max(peaks, hn::LoadU(tag, logits + i));
  const Vector peak = hn::MaxOfLanes(tag, peaks);
  const auto power_of = [&](Vector logit) HWY_ATTR {
    const Vector gap = peak - logit;
    return hn::IfThenElse(hn::IsNaN(gap), gap, decay(hn::Min(gap, constant(88))));
  };
  const Vector last_powers = power_of(last_logits);
  Vector sums = hn::IfThenZeroElse(hn::FirstN(tag, (lanes - (count % lanes)) % lanes), last_powers);
  for (std::size_t i = 0; i < last; i += lanes) {
    const Vector power = power_of(hn::LoadU(tag, logits + i));
    sums += power;
    hn::StoreU(power, tag, out + i);
  }
  const float sum = total(sums);
  const Vector share = constant(1 / sum);
  for (std::size_t i = 0; i < last; i += lanes) {
    hn::StoreU(hn::LoadU(tag, out + i) * share, tag, out + i);
  }
  hn::StoreU(last_powers * share, tag, out + last);
  return {hn::GetLane(peak), sum};
}

HWY_FLATTEN Exponentials softmax(const float* logits, float* out, std::size_t count) {
  if (count >= lanes) return long_softmax(logits, out, count);
  Lanes row;
  row.fill(-std::numeric_limits<float>::infinity());
  std::copy_n(logits, count, row.data());
  const Exponentials result = long_softmax(row.data(), row.data(), lanes);
  std::copy_n(row.data(), count, out);
  return result;
}

HWY_FLATTEN void normalise(const LayerNorm& norm, const float* values, const float* scale,
                           const float* offset, float* out, std::size_t count) {
  const auto length = static_cast<float>(count);
  Vector sums = hn::Zero(tag);
  if (norm.centres)
    for_each_place(count, [&](Place place) HWY_ATTR { sums += place.load(values); });
  const float mean = total(sums) / length;
  Vector squares = hn::Zero(tag);
  for_each_place(count, [&](Place place) HWY_ATTR {
    const Vector deviation = place.load(values, mean) - constant(mean);
    squares = hn::MulAdd(deviation, deviation, squares);
  });
  const Vector inverse = constant(1 / std::sqrt((total(squares) / length) + norm.epsilon));
  for_each_place(count, [&](Place place) HWY_ATTR {
    const Vector normal = (place.load(values) - constant(mean)) * inverse;
    place.store(hn::MulAdd(normal, place.load(scale), place.load(offset)), out);
  });
}

/// Φ(x) - 1/2 is approximated by a minimax rational function, up to where it reaches ±1/2.
HWY_FLATTEN void gelu(const float* values, float* out, std::size_t count) {
  constexpr float reach = 5.5F;
  for_each_place(count, [&](Place place) HWY_ATTR {
    const Vector x = place.load(values);
    const Vector square = x * x;
    const Vector above = polynomial(square, 1.11757437e-10F, -2.20823129e-08F, 3.24105781e-06F,
                                    0.000170373736F, 0.00450916309F, 0.0359222181F, 0.398942143F);
    const Vector below =
        polynomial(square, 6.23264277e-05F, 0.00183064234F, 0.0290914923F, 0.256708205F, 1.0F);
    const Vector half = constant(0.5F);
    const Vector odd = hn::IfThenElse(square < constant(reach * reach), x * above / below,
                                      hn::CopySignToAbs(half, x));
    place.store(x * (half + odd), out);
  });
}

/// (1 + tanh(u)) / 2 is the logistic function of 2u.
HWY_FLATTEN void tanh_gelu(const TanhGelu& form, const float* values, float* out,
                           std::size_t count) {
  const float linear = 2 * form.linear;
  const float cubic = 2 * form.cubic;
  for_each_place(count, [&](Place place) HWY_ATTR {
    const Vector x = place.load(values);
    place.store(x * logistic(x * polynomial(x * x, cubic, linear)), out);
  });
}

}  // namespace
}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::cpu::simd {

HWY_EXPORT(softmax);
HWY_EXPORT(normalise);
HWY_EXPORT(gelu);
HWY_EXPORT(tanh_gelu);

Exponentials softmax(const float* logits, float* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(softmax)(logits, out, count);
}

void normalise(const LayerNorm& norm, const float* values, const float* scale, const float* offset,
               float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(normalise)(norm, values, scale, offset, out, count);
}

void gelu(const float* values, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(gelu)(values, out, count);
}

void tanh_gelu(const TanhGelu& form, const float* values, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(tanh_gelu)(form, values, out, count);
}

}  // namespace troupe::cpu::simd
#endif
