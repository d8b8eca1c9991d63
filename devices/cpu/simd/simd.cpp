#include "devices/cpu/simd/simd.hpp"

#include <algorithm>

#include "devices/cpu/simd/real_loop.hpp"
#include "devices/ops/math/reduction.hpp"
#include "devices/ops/math/scalar_formulas.hpp"

// Highway includes this file again for each instruction set.
#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/simd.cpp"
#include <hwy/foreach_target.h>
//
#include "devices/cpu/simd/simd_formulas.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::simd::HWY_NAMESPACE {
namespace {

template <Formula formula>
HWY_NOINLINE void map_whole_vectors(float alpha, const float* a, const float* b, float* out,
                                    std::size_t count) {
  const std::size_t lanes = hn::Lanes(tag);
  for (std::size_t i = 0; i < count; i += lanes) {
    const Vector x = hn::LoadU(tag, a + i);
    const Vector y = hn::LoadU(tag, b + i);
    Vector result = compute<formula>(x, y, alpha);
    if constexpr (has_limited_range(formula)) {
      const auto holds = in_range<formula>(x, y);
      if (!hn::AllTrue(tag, holds)) {
        Lanes exact;
        apply_one_by_one(formula, alpha, a + i, b + i, exact.data(), lanes);
        result = hn::IfThenElse(holds, result, hn::LoadU(tag, exact.data()));
      }
    }
    hn::StoreU(result, tag, out + i);
  }
}

using Map = void (*)(float alpha, const float* a, const float* b, float* out, std::size_t count);

/// By formula, and null for those that are not among `vectorised`.
template <Formula... vectorised>
constexpr auto maps_for() {
  std::array<Map, static_cast<std::size_t>(Formula::equal)> maps{};
  ((maps[static_cast<std::size_t>(vectorised)] = map_whole_vectors<vectorised>), ...);
  return maps;
}

void apply(Formula formula, float alpha, const float* a, const float* b, float* out,
           std::size_t count) {
  using enum Formula;
  static constexpr auto maps =
      maps_for<add, subtract, multiply, divide, divide_no_nan, maximum, minimum, at_most, at_least,
               squared_difference, power, negate, absolute, square, reciprocal, sqrt, rsqrt, floor,
               ceil, round, exp, log, log1p, sin, cos, tanh, erf, erfc, sigmoid, relu, relu6,
               leaky_relu, elu, selu, softplus, softsign, relu_grad, relu6_grad, leaky_relu_grad,
               elu_grad, sigmoid_grad, tanh_grad, rsqrt_grad>();
  const Map map = maps.at(static_cast<std::size_t>(formula));
  if (map == nullptr) return apply_one_by_one(formula, alpha, a, b, out, count);
  const std::size_t rest = count % hn::Lanes(tag);
  const std::size_t whole = count - rest;
  map(alpha, a, b, out, whole);
  if (rest == 0) return;
  if (whole > 0 && out != a && out != b) {
    const std::size_t last = count - hn::Lanes(tag);
    return map(alpha, a + last, b + last, out + last, hn::Lanes(tag));
  }
  Lanes x;
  Lanes y;
  x.fill(1);
  y.fill(1);
  std::copy_n(a + whole, rest, x.data());
  std::copy_n(b + whole, rest, y.data());
  map(alpha, x.data(), y.data(), x.data(), hn::Lanes(tag));
  std::copy_n(x.data(), rest, out + whole);
}

template <Formula formula>
HWY_INLINE float combine(float a, float b) {
  if constexpr (formula == Formula::add) return a + b;
  if constexpr (formula == Formula::multiply) return a * b;
  return formula == Formula::maximum ? scalar::apply<Formula::maximum>(a, b)
                                     : scalar::apply<Formula::minimum>(a, b);
}

template <Formula formula>
float fold(const float* values, std::size_t count) {
  const std::size_t lanes = hn::Lanes(tag);
  auto result = identity_of<float>(formula);
  std::size_t i = 0;
  if (count >= 2 * lanes) {
    Vector partial = constant(result);
    for (; i + lanes <= count; i += lanes) {
      partial = compute<formula>(partial, hn::LoadU(tag, values + i));
    }
    Lanes partials;
    hn::StoreU(partial, tag, partials.data());
    result = fold<formula>(partials.data(), lanes);
  }
  for (; i < count; ++i) result = scalar::apply<formula>(result, values[i]);
  return result;
}

template <Formula formula>
void fold_columns(const float* values, std::size_t rows, std::size_t stride, float* out,
                  std::size_t columns) {
  // A few rows at a time: enough to amortise the stores, few enough for the prefetcher.
  constexpr std::size_t band = 16;
  const std::size_t lanes = hn::Lanes(tag);
  std::fill_n(out, columns, identity_of<float>(formula));
  for (std::size_t top = 0; top < rows; top += band) {
    const std::size_t bottom = std::min(top + band, rows);
    std::size_t column = 0;
    for (; column + lanes <= columns; column += lanes) {
      Vector partial = hn::LoadU(tag, out + column);
      for (std::size_t row = top; row < bottom; ++row) {
        partial = compute<formula>(partial, hn::LoadU(tag, values + (row * stride) + column));
      }
      hn::StoreU(partial, tag, out + column);
    }
    for (std::size_t row = top; row < bottom; ++row) {
      for (std::size_t i = column; i < columns; ++i) {
        out[i] = scalar::apply<formula>(out[i], values[(row * stride) + i]);
      }
    }
  }
}

float reduce(Formula formula, const float* values, std::size_t count) {
  switch (formula) {
    case Formula::add: return fold<Formula::add>(values, count);
    case Formula::multiply: return fold<Formula::multiply>(values, count);
    case Formula::maximum: return fold<Formula::maximum>(values, count);
    default: return fold<Formula::minimum>(values, count);
  }
}

void reduce_columns(Formula formula, const float* values, std::size_t rows, std::size_t stride,
                    float* out, std::size_t columns) {
  switch (formula) {
    case Formula::add: return fold_columns<Formula::add>(values, rows, stride, out, columns);
    case Formula::multiply:
      return fold_columns<Formula::multiply>(values, rows, stride, out, columns);
    case Formula::maximum:
      return fold_columns<Formula::maximum>(values, rows, stride, out, columns);
    default: return fold_columns<Formula::minimum>(values, rows, stride, out, columns);
  }
}

}  // namespace
}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::cpu::simd {

HWY_EXPORT(apply);
HWY_EXPORT(reduce);
HWY_EXPORT(reduce_columns);

void apply(Formula formula, float alpha, const float* a, const float* b, float* out,
           std::size_t count) {
  HWY_DYNAMIC_DISPATCH(apply)(formula, alpha, a, b, out, count);
}

float reduce(Formula formula, const float* values, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(reduce)(formula, values, count);
}

void reduce_columns(Formula formula, const float* values, std::size_t rows, std::size_t stride,
                    float* out, std::size_t columns) {
  HWY_DYNAMIC_DISPATCH(reduce_columns)(formula, values, rows, stride, out, columns);
}

}  // namespace troupe::cpu::simd
#endif
