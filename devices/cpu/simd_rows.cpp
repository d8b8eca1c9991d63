#include "devices/cpu/simd_rows.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

// Highway includes this file again for each instruction set.
#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd_rows.cpp"
#include <hwy/foreach_target.h>
//
#include "devices/cpu/simd_formulas.hpp"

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

// A NaN need not win the maximum, because it spoils the sum.
HWY_FLATTEN Exponentials softmax(const float* logits, float* out, std::size_t count) {
  constexpr float lowest = -std::numeric_limits<float>::infinity();
  Vector peaks = constant(lowest);
  for_each_place(count,
                 [&](Place place) HWY_ATTR { peaks = hn::Max(peaks, place.load(logits, lowest)); });
  const Vector peak = hn::MaxOfLanes(tag, peaks);
  Vector sums = hn::Zero(tag);
  for_each_place(count, [&](Place place) HWY_ATTR {
    const Vector power = exponential(place.load(logits, lowest) - peak);
    sums += power;
    place.store(power, out);
  });
  const float sum = total(sums);
  const Vector share = constant(1 / sum);
  for_each_place(count, [&](Place place) HWY_ATTR { place.store(place.load(out) * share, out); });
  return {hn::GetLane(peak), sum};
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

/// Φ(x) - 1/2 is a rational function, fitted for the least greatest error up to where it is ±1/2.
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

}  // namespace
}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::cpu::simd {

HWY_EXPORT(softmax);
HWY_EXPORT(normalise);
HWY_EXPORT(gelu);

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

}  // namespace troupe::cpu::simd
#endif
