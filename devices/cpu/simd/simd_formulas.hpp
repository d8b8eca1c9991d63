// The formulas on vectors of floats. Highway has this included once for each instruction set.
#if defined(TROUPE_SIMD_FORMULAS) == defined(HWY_TARGET_TOGGLE)
#ifdef TROUPE_SIMD_FORMULAS
#undef TROUPE_SIMD_FORMULAS
#else
#define TROUPE_SIMD_FORMULAS
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <array>
#include <numbers>

#include "devices/ops/math/real_formula.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr hn::ScalableTag<float> tag;
using Vector = hn::Vec<decltype(tag)>;
using Lanes = std::array<float, hn::MaxLanes(tag)>;

HWY_INLINE Vector constant(float value) {
  return hn::Set(tag, value);
}

HWY_INLINE Vector exponential(Vector x) {
  // Highway's Exp holds up to 104, and the result is infinite from 89 on.
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Exp(tag, hn::Max(hn::Min(x, constant(100)), constant(-200))));
}

/// The coefficients start with that of the highest power.
template <class... Coefficients>
HWY_INLINE Vector polynomial(Vector x, float highest, Coefficients... lower) {
  Vector sum = constant(highest);
  ((sum = hn::MulAdd(sum, x, constant(lower))), ...);
  return sum;
}

/// exp(-x), for x from -89 to 88, where it reaches infinity and 0. It does without the care that
/// `exponential` takes of subnormal results, which are flushed anyway.
HWY_INLINE Vector decay(Vector bounded) {
  // Adding this rounds to an integer, and leaves that with the exponent's bias in the lowest bits.
  const Vector shifter = constant(0x1.8p23F + 127);
  const Vector shifted = hn::NegMulAdd(bounded, constant(std::numbers::log2e_v<float>), shifter);
  const Vector power = shifted - shifter;
  // The logarithm of 2 in two parts, of which the first makes an exact product.
  const Vector rest = hn::MulAdd(power, constant(-2.12194440e-4F),
                                 hn::MulAdd(power, constant(0.693359375F), bounded));
  const Vector series =
      polynomial(rest, 1.F / 720, -1.F / 120, 1.F / 24, -1.F / 6, 0.5F, -1.F, 1.F);
  const hn::RebindToSigned<decltype(tag)> bits;
  const Vector scale = hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  return series * scale;
}

HWY_INLINE Vector logistic(Vector x) {
  const Vector bounded = hn::Max(hn::Min(x, constant(87)), constant(-89));
  return hn::IfThenElse(hn::IsNaN(x), x, constant(1) / (decay(bounded) + constant(1)));
}

/// erfc(|x|) is t exp(-x²) times a smooth function of t = 2 / (2 + |x|), which is interpolated at
/// Chebyshev's points for |x| up to 10. Beyond that the result is below the least normal float.
HWY_INLINE Vector tail_of_erf(Vector x) {
  const Vector size = hn::Min(hn::Abs(x), constant(11));
  const Vector t = constant(2) / (constant(2) + size);
  const Vector smooth =
      polynomial(t - constant(0.5F), -0.0597149208F, 0.0489086322F, 0.0953209996F, -0.103114046F,
                 -0.171852574F, 0.145747364F, 0.558938384F, 0.68716085F, 0.510791361F);
  // The exponential would magnify the rounding of the square.
  const Vector square = size * size;
  const Vector correction = constant(1) - hn::MulSub(size, size, square);
  return hn::IfThenElse(hn::IsNaN(x), x, t * smooth * correction * hn::Exp(tag, hn::Neg(square)));
}

HWY_INLINE Vector error_function(Vector x) {
  const Vector near_zero = x * polynomial(x * x, 7.87587487e-05F, -0.00080168643F, 0.00518908724F,
                                          -0.0268542115F, 0.112835944F, -0.37612626F, 1.12837911F);
  return hn::IfThenElse(hn::Abs(x) < constant(1), near_zero,
                        hn::CopySign(constant(1) - tail_of_erf(x), x));
}

/// Whether `compute` holds only where `in_range` does.
constexpr bool has_limited_range(Formula formula) {
  using enum Formula;
  return formula == power || formula == log || formula == log1p || formula == sin || formula == cos;
}

template <Formula formula>
HWY_INLINE auto in_range(Vector a, Vector b) {
  using enum Formula;
  if constexpr (formula == power) return hn::Or(b == constant(2), b == constant(3));
  if constexpr (formula == log) return hn::And(a > constant(1e-37F), a < constant(1e38F));
  if constexpr (formula == log1p) return hn::And(a > constant(-1), a < constant(1e30F));
  if constexpr (formula == sin || formula == cos) return hn::Abs(a) < constant(1000);
}

template <Formula formula>
HWY_INLINE Vector arithmetic(Vector a, Vector b) {
  using enum Formula;
  if constexpr (formula == add) return a + b;
  if constexpr (formula == subtract) return a - b;
  if constexpr (formula == multiply) return a * b;
  if constexpr (formula == divide) return a / b;
  if constexpr (formula == divide_no_nan) return hn::IfThenZeroElse(b == hn::Zero(tag), a / b);
  if constexpr (formula == maximum) return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(b)), b, a);
  if constexpr (formula == minimum) return hn::IfThenElse(hn::Or(b < a, hn::IsNaN(b)), b, a);
  if constexpr (formula == at_most) return hn::IfThenElse(b < a, b, a);
  if constexpr (formula == at_least) return hn::IfThenElse(a < b, b, a);
  if constexpr (formula == squared_difference) return (a - b) * (a - b);
  if constexpr (formula == power) return hn::IfThenElse(b == constant(2), a * a, a * a * a);
  if constexpr (formula == negate) return hn::Neg(a);
  if constexpr (formula == absolute) return hn::Abs(a);
  if constexpr (formula == square) return a * a;
}

template <Formula formula>
HWY_INLINE Vector function(Vector a) {
  using enum Formula;
  if constexpr (formula == reciprocal) return constant(1) / a;
  if constexpr (formula == sqrt) return hn::Sqrt(a);
  if constexpr (formula == rsqrt) return constant(1) / hn::Sqrt(a);
  if constexpr (formula == floor) return hn::Floor(a);
  if constexpr (formula == ceil) return hn::Ceil(a);
  if constexpr (formula == round) return hn::Round(a);
  if constexpr (formula == exp) return exponential(a);
  if constexpr (formula == log) return hn::Log(tag, a);
  if constexpr (formula == log1p) return hn::Log1p(tag, a);
  if constexpr (formula == sin) return hn::Sin(tag, a);
  if constexpr (formula == cos) return hn::Cos(tag, a);
  if constexpr (formula == tanh) return hn::IfThenElse(hn::IsNaN(a), a, hn::Tanh(tag, a));
  if constexpr (formula == erf) return error_function(a);
  if constexpr (formula == erfc) {
    const Vector tail = tail_of_erf(a);
    return hn::IfThenElse(a < hn::Zero(tag), constant(2) - tail, tail);
  }
}

template <Formula formula>
HWY_INLINE Vector activation(Vector a, Vector b, float alpha) {
  using enum Formula;
  const Vector zero = hn::Zero(tag);
  const Vector unit = constant(1);
  const Vector rectified = hn::IfThenZeroElse(a < zero, a);
  if constexpr (formula == sigmoid) return logistic(a);
  if constexpr (formula == relu) return rectified;
  if constexpr (formula == relu6) return arithmetic<at_most>(rectified, constant(6));
  if constexpr (formula == leaky_relu) return hn::IfThenElse(a > zero, a, a * constant(alpha));
  if constexpr (formula == elu) return hn::IfThenElse(a < zero, exponential(a) - unit, a);
  if constexpr (formula == selu) {
    return hn::IfThenElse(a < zero, constant(selu_depth) * (exponential(a) - unit),
                          constant(selu_scale) * a);
  }
  if constexpr (formula == softplus) {
    return rectified + hn::Log1p(tag, exponential(hn::Neg(hn::Abs(a))));
  }
  if constexpr (formula == softsign) return a / (unit + hn::Abs(a));
  if constexpr (formula == relu_grad) return a * hn::IfThenElseZero(b > zero, unit);
  if constexpr (formula == relu6_grad) {
    return a * hn::IfThenElseZero(hn::And(b > zero, b < constant(6)), unit);
  }
  if constexpr (formula == leaky_relu_grad) return hn::IfThenElse(b > zero, a, a * constant(alpha));
  if constexpr (formula == elu_grad) return hn::IfThenElse(b < zero, a * (b + unit), a);
  if constexpr (formula == sigmoid_grad) return b * a * (unit - a);
  if constexpr (formula == tanh_grad) return b * (unit - a * a);
  if constexpr (formula == rsqrt_grad) {
    return hn::IfThenZeroElse(b == zero, constant(-0.5F) * (b * a) * (a * a));
  }
}

template <Formula formula>
HWY_INLINE Vector compute(Vector a, [[maybe_unused]] Vector b, [[maybe_unused]] float alpha = 0) {
  if constexpr (formula < Formula::reciprocal) {
    return arithmetic<formula>(a, b);
  } else if constexpr (formula < Formula::sigmoid) {
    return function<formula>(a);
  } else {
    return activation<formula>(a, b, alpha);
  }
}

}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
