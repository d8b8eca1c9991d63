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

#include "devices/ops/math/scalar_formulas.hpp"

HWY_BEFORE_NAMESPACE();
namespace troupe::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
inline constexpr hn::ScalableTag<float> tag;
using Vector = hn::Vec<decltype(tag)>;
using Mask = hn::Mask<decltype(tag)>;
using Lanes = std::array<float, hn::MaxLanes(tag)>;

HWY_INLINE Vector constant(float value) {
  return hn::Set(tag, value);
}

HWY_INLINE Vector exp(Vector x) {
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
/// `exp` takes of subnormal results, which are flushed anyway.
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

HWY_INLINE Vector erf(Vector x) {
  const Vector near_zero = x * polynomial(x * x, 7.87587487e-05F, -0.00080168643F, 0.00518908724F,
                                          -0.0268542115F, 0.112835944F, -0.37612626F, 1.12837911F);
  return hn::IfThenElse(hn::Abs(x) < constant(1), near_zero,
                        hn::CopySign(constant(1) - tail_of_erf(x), x));
}

HWY_INLINE Vector erfc(Vector x) {
  const Vector tail = tail_of_erf(x);
  return hn::IfThenElse(x < hn::Zero(tag), constant(2) - tail, tail);
}

// The other functions and operators that the vectorised formulas use.
// clang-format off
HWY_INLINE Vector operator-(Vector x) { return hn::Neg(x); }
HWY_INLINE Mask operator&&(Mask x, Mask y) { return hn::And(x, y); }
HWY_INLINE Mask operator||(Mask x, Mask y) { return hn::Or(x, y); }
HWY_INLINE Mask is_nan(Vector x) { return hn::IsNaN(x); }
HWY_INLINE Vector fabs(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector sqrt(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector floor(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector ceil(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector rint(Vector x) { return hn::Round(x); }
HWY_INLINE Vector expm1(Vector x) { return exp(x) - constant(1); }
HWY_INLINE Vector log(Vector x) { return hn::Log(tag, x); }
HWY_INLINE Vector log1p(Vector x) { return hn::Log1p(tag, x); }
HWY_INLINE Vector sin(Vector x) { return hn::Sin(tag, x); }
HWY_INLINE Vector cos(Vector x) { return hn::Cos(tag, x); }
HWY_INLINE Vector tanh(Vector x) { return hn::IfThenElse(is_nan(x), x, hn::Tanh(tag, x)); }
// clang-format on

HWY_INLINE Vector pow(Vector x, Vector y) {
  return hn::IfThenElse(y == constant(2), x * x, x * x * x);
}

/// Whether the vector version of the formula is right only where `in_range` says so.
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

/// `V` is Vector. As a parameter, it keeps the formulas that are not vectorised from being
/// compiled.
template <Formula formula, class V>
HWY_INLINE Vector compute([[maybe_unused]] V a, [[maybe_unused]] V b, float attribute = 0) {
  using scalar::selu_scale, scalar::selu_scale_alpha;
  [[maybe_unused]] const V alpha = constant(attribute);
  if constexpr (formula == Formula::sigmoid) {
    return logistic(a);
  } else {
#define TROUPE_RETURN_IF_CHOSEN(name, expression) \
  if constexpr (formula == Formula::name) return expression;
    TROUPE_NUMBER_FORMULAS(TROUPE_RETURN_IF_CHOSEN, constant, V)
    TROUPE_REAL_FORMULAS(TROUPE_RETURN_IF_CHOSEN, constant, hn::IfThenElse, hn::IfThenZeroElse, V)
    TROUPE_INEXACT_FORMULAS(TROUPE_RETURN_IF_CHOSEN, constant, hn::IfThenElse, hn::IfThenZeroElse)
    TROUPE_FLOAT_FORMULAS(TROUPE_RETURN_IF_CHOSEN, constant, hn::IfThenElse, hn::IfThenZeroElse, V)
#undef TROUPE_RETURN_IF_CHOSEN
  }
}

}  // namespace troupe::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
