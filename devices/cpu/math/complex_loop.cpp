#include <complex>

#include "devices/cpu/math/loops.hpp"
#include "devices/ops/math/real_formula.hpp"

namespace troupe::cpu {
namespace {

using Complex = std::complex<double>;

/// Both keep their precision near zero.
Complex exp_minus_one(Complex z) {
  const double sine = std::sin(z.imag() / 2);
  return {(std::expm1(z.real()) * std::cos(z.imag())) - (2 * sine * sine),
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex log_of_one_plus(Complex z) {
  if (std::abs(z) > 0.5) return std::log(1.0 + z);
  return {std::log1p((2 * z.real()) + std::norm(z)) / 2, std::arg(1.0 + z)};
}

Complex apply_complex(Formula formula, Complex a, Complex b) {
  switch (formula) {
    case Formula::multiply: return a * b;
    case Formula::squared_difference: return std::norm(a - b);
    case Formula::divide: return a / b;
    case Formula::power: return std::pow(a, b);
    case Formula::square: return a * a;
    case Formula::sign: return unless_zero(a, a / std::abs(a));
    case Formula::conjugate: return std::conj(a);
    case Formula::multiply_no_nan: return unless_zero(b, a * b);
    case Formula::divide_no_nan: return unless_zero(b, a / b);
    case Formula::x_divide_y: return unless_zero(a, a / b);
    case Formula::x_log_y: return unless_zero(a, a * std::log(b));
    case Formula::x_log1p_y: return unless_zero(a, a * log_of_one_plus(b));
    case Formula::reciprocal: return 1.0 / a;
    case Formula::sqrt: return std::sqrt(a);
    case Formula::rsqrt: return 1.0 / std::sqrt(a);
    case Formula::exp: return std::exp(a);
    case Formula::expm1: return exp_minus_one(a);
    case Formula::log: return std::log(a);
    case Formula::log1p: return log_of_one_plus(a);
    case Formula::sin: return std::sin(a);
    case Formula::cos: return std::cos(a);
    case Formula::tan: return std::tan(a);
    case Formula::asin: return std::asin(a);
    case Formula::acos: return std::acos(a);
    case Formula::atan: return std::atan(a);
    case Formula::sinh: return std::sinh(a);
    case Formula::cosh: return std::cosh(a);
    case Formula::tanh: return std::tanh(a);
    case Formula::asinh: return std::asinh(a);
    case Formula::acosh: return std::acosh(a);
    case Formula::atanh: return std::atanh(a);
    case Formula::sigmoid: return 1.0 / (1.0 + std::exp(-a));
    case Formula::sigmoid_grad: return b * a * (1.0 - a);
    case Formula::tanh_grad: return b * (1.0 - (a * a));
    case Formula::sqrt_grad: return unless_zero(b, 0.5 * b / std::conj(a));
    case Formula::rsqrt_grad: return unless_zero(b, -0.5 * b * std::conj(a * a * a));
    case Formula::reciprocal_grad: return unless_zero(b, -b * std::conj(a * a));
    case Formula::one: return 1;
    default: return NAN;
  }
}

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
      static_cast<Stored*>(out)[i] = static_cast<Stored>(apply_complex(formula, x[i], y[i]));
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
