#include "devices/cpu/simd.hpp"

#include <algorithm>

#include "devices/ops/real_formula.hpp"
#include "devices/ops/reduction.hpp"

// Highway includes this file again for each instruction set.
#define HWY_DISABLED_TARGETS HWY_SSSE3
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd.cpp"
#include <hwy/foreach_target.h>
//
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> tag;
using Vector = hn::Vec<decltype(tag)>;
using Lanes = std::array<float, hn::MaxLanes(tag)>;

HWY_INLINE Vector constant(float value) {
  return hn::Set(tag, value);
}

HWY_INLINE Vector load_some(const float* values, std::size_t count, float padding) {
  Lanes lanes;
  lanes.fill(padding);
  std::copy_n(values, count, lanes.data());
  return hn::LoadU(tag, lanes.data());
}

HWY_INLINE void store_some(Vector vector, float* values, std::size_t count) {
  Lanes lanes;
  hn::StoreU(vector, tag, lanes.data());
  std::copy_n(lanes.data(), count, values);
}

HWY_INLINE Vector exponential(Vector x) {
  // Highway's Exp holds up to 104, and the result is infinite from 89 on.
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Exp(tag, hn::Max(hn::Min(x, constant(100)), constant(-200))));
}

template <Formula formula>
HWY_INLINE Vector compute(Vector a, Vector b) {
  using enum Formula;
  const Vector zero = hn::Zero(tag);
  const Vector unit = constant(1);
  if constexpr (formula == add) return a + b;
  if constexpr (formula == subtract) return a - b;
  if constexpr (formula == multiply) return a * b;
  if constexpr (formula == divide) return a / b;
  if constexpr (formula == maximum) return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(b)), b, a);
  if constexpr (formula == minimum) return hn::IfThenElse(hn::Or(b < a, hn::IsNaN(b)), b, a);
  if constexpr (formula == squared_difference) return (a - b) * (a - b);
  if constexpr (formula == negate) return hn::Neg(a);
  if constexpr (formula == absolute) return hn::Abs(a);
  if constexpr (formula == square) return a * a;
  if constexpr (formula == reciprocal) return unit / a;
  if constexpr (formula == sqrt) return hn::Sqrt(a);
  if constexpr (formula == rsqrt) return unit / hn::Sqrt(a);
  if constexpr (formula == exp) return exponential(a);
  if constexpr (formula == sigmoid) return unit / (unit + exponential(hn::Neg(a)));
  if constexpr (formula == tanh) return hn::IfThenElse(hn::IsNaN(a), a, hn::Tanh(tag, a));
  if constexpr (formula == relu) return hn::IfThenZeroElse(a < zero, a);
  if constexpr (formula == relu6) return compute<minimum>(compute<relu>(a, a), constant(6));
  if constexpr (formula == relu_grad) return hn::IfThenElseZero(b > zero, a);
  if constexpr (formula == relu6_grad) {
    return hn::IfThenElseZero(hn::And(b > zero, b < constant(6)), a);
  }
  if constexpr (formula == sigmoid_grad) return b * a * (unit - a);
  if constexpr (formula == tanh_grad) return b * (unit - a * a);
}

template <Formula formula>
HWY_NOINLINE void map(const float* a, const float* b, float* out, std::size_t count) {
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::StoreU(compute<formula>(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i)), tag, out + i);
  }
  if (const std::size_t rest = count - i; rest > 0) {
    store_some(compute<formula>(load_some(a + i, rest, 1), load_some(b + i, rest, 1)), out + i,
               rest);
  }
}

template <Formula... vectorised>
bool map_if_among(Formula formula, const float* a, const float* b, float* out, std::size_t count) {
  return ((formula == vectorised && (map<vectorised>(a, b, out, count), true)) || ...);
}

void apply(Formula formula, float alpha, const float* a, const float* b, float* out,
           std::size_t count) {
  using enum Formula;
  if (map_if_among<add, subtract, multiply, divide, maximum, minimum, squared_difference, negate,
                   absolute, square, reciprocal, sqrt, rsqrt, exp, sigmoid, tanh, relu, relu6,
                   relu_grad, relu6_grad, sigmoid_grad, tanh_grad>(formula, a, b, out, count)) {
    return;
  }
  for (std::size_t i = 0; i < count; ++i) out[i] = apply_real(formula, a[i], b[i], alpha);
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
  for (; i < count; ++i) result = apply_real(formula, result, values[i], 0.0F);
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
        out[i] = apply_real(formula, out[i], values[(row * stride) + i], 0.0F);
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

float shifted_exp(const float* values, float shift, float* out, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) out[i] = values[i] - shift;
  map<Formula::exp>(out, out, out, count);
  return fold<Formula::add>(out, count);
}

}  // namespace
}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace troupe::cpu::simd {

HWY_EXPORT(apply);
HWY_EXPORT(reduce);
HWY_EXPORT(reduce_columns);
HWY_EXPORT(shifted_exp);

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

float shifted_exp(const float* values, float shift, float* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(shifted_exp)(values, shift, out, count);
}

}  // namespace troupe::cpu::simd
#endif
