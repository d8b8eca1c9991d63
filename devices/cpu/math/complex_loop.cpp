#include <complex>

#include "devices/cpu/math/loops.hpp"
#include "devices/ops/math/formula_table.hpp"

namespace troupe::cpu {
namespace {

using Complex = std::complex<double>;

namespace complex_formulas {

/// The standard library lacks these two for complex numbers. They keep their precision near zero.
Complex expm1(Complex z) {
  const double sine = std::sin(z.imag() / 2);
  return {(std::expm1(z.real()) * std::cos(z.imag())) - (2 * sine * sine),
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex log1p(Complex z) {
  if (std::abs(z) > 0.5) return std::log(1.0 + z);
  return {std::log1p((2 * z.real()) + std::norm(z)) / 2, std::arg(1.0 + z)};
}

Complex apply(Formula formula, Complex a, Complex b) {
  using T = Complex;
  switch (formula) {
#define TROUPE_CASE(name, expression) \
  case Formula::name: return expression;
    TROUPE_NUMBER_FORMULAS(TROUPE_CASE, double, T)
    TROUPE_INEXACT_FORMULAS(TROUPE_CASE, double, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF)
#undef TROUPE_CASE
    // These have other definitions than for real numbers.
    case Formula::squared_difference: return std::norm(a - b);
    case Formula::sign: return a == 0.0 ? 0.0 : a / std::abs(a);
    case Formula::conjugate: return std::conj(a);
    case Formula::sqrt_grad: return b == 0.0 ? 0.0 : 0.5 * b / std::conj(a);
    case Formula::rsqrt_grad: return b == 0.0 ? 0.0 : -0.5 * b * std::conj(a * a * a);
    case Formula::reciprocal_grad: return b == 0.0 ? 0.0 : -b * std::conj(a * a);
    default: return NAN;
  }
}

}  // namespace complex_formulas

template <class Part>
void complex_loop(Formula formula, float /*alpha*/, const void* a, const void* b, void* out,
                  std::int64_t count) {
  using Stored = std::complex<Part>;
  const auto* x = static_cast<const Stored*>(a);
  const auto* y = static_cast<const Stored*>(b);
  for (std::int64_t i = 0; i < count; ++i) {
    if (gives_bool(formula)) {
      static_cast<bool*>(out)[i] = (x[i] == y[i]) == (formula == Formula::equal);
    } else {
      static_cast<Stored*>(out)[i] =
          static_cast<Stored>(complex_formulas::apply(formula, x[i], y[i]));
    }
  }
}

template <DType part>
void loop_over_parts(Formula formula, float alpha, const void* a, const void* b, void* out,
                     std::int64_t count) {
  loop_for(part, formula)(formula, alpha, a, b, out, 2 * count);
}

}  // namespace

Loop complex_loop_for(DType dtype, Formula formula) {
  const bool is_single = dtype == DType::complex64;
  if (formula == Formula::add || formula == Formula::subtract || formula == Formula::negate ||
      formula == Formula::identity || formula == Formula::at_most || formula == Formula::at_least) {
    return is_single ? loop_over_parts<DType::float32> : loop_over_parts<DType::float64>;
  }
  return is_single ? complex_loop<float> : complex_loop<double>;
}

}  // namespace troupe::cpu
