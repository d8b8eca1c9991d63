#pragma once

#include <cmath>

#include "devices/ops/math/formula.hpp"

namespace troupe {

inline constexpr double selu_scale = 1.0507009873554805;
/// Where Selu tends for ever lower inputs, negated.
inline constexpr double selu_depth = 1.7580993408473768;

template <class T>
TROUPE_HOST_DEVICE T floor_modulo(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// `value`, or 0 where `guard` is 0, even if `value` is then not a number.
template <class T>
TROUPE_HOST_DEVICE T unless_zero(T guard, T value) {
  return guard == T{0} ? T{0} : value;
}

template <class T>
TROUPE_HOST_DEVICE T apply_activation(Formula formula, T a, T b, T alpha) {
  const auto scale = static_cast<T>(selu_scale);
  const auto depth = static_cast<T>(selu_depth);
  switch (formula) {
    case Formula::sigmoid: return 1 / (1 + std::exp(-a));
    case Formula::relu: return maximum(a, T{0});
    case Formula::relu6: return minimum(maximum(a, T{0}), T{6});
    case Formula::leaky_relu: return a > 0 ? a : a * alpha;
    case Formula::elu: return a < 0 ? std::expm1(a) : a;
    case Formula::selu: return a < 0 ? depth * std::expm1(a) : scale * a;
    case Formula::softplus: return maximum(a, T{0}) + std::log1p(std::exp(-std::abs(a)));
    case Formula::softsign: return a / (1 + std::abs(a));
    case Formula::relu_grad: return a * static_cast<T>(b > 0);
    case Formula::relu6_grad: return a * static_cast<T>(b > 0 && b < 6);
    case Formula::leaky_relu_grad: return b > 0 ? a : a * alpha;
    case Formula::elu_grad: return b < 0 ? a * (b + 1) : a;
    case Formula::selu_grad: return a * (b < 0 ? b + depth : scale);
    case Formula::softplus_grad: return a / (1 + std::exp(-b));
    case Formula::softsign_grad: return a / ((1 + std::abs(b)) * (1 + std::abs(b)));
    case Formula::sigmoid_grad: return b * a * (1 - a);
    case Formula::tanh_grad: return b * (1 - (a * a));
    case Formula::sqrt_grad: return unless_zero(b, T{0.5} * b / a);
    case Formula::rsqrt_grad: return unless_zero(b, T{-0.5} * (b * a) * (a * a));
    case Formula::reciprocal_grad: return unless_zero(b, -b * a * a);
    default: return T{NAN};
  }
}

/// The definition of each formula from floats to floats, but for the special ones. Formulas of one
/// input ignore `b`, and only the leaky ones read `alpha`.
template <class T>
TROUPE_HOST_DEVICE T apply_real(Formula formula, T a, T b, T alpha) {
  switch (formula) {
    case Formula::add: return a + b;
    case Formula::subtract: return a - b;
    case Formula::multiply: return a * b;
    case Formula::maximum: return maximum(a, b);
    case Formula::minimum: return minimum(a, b);
    case Formula::at_most: return b < a ? b : a;
    case Formula::at_least: return a < b ? b : a;
    case Formula::squared_difference: return (a - b) * (a - b);
    case Formula::divide: return a / b;
    case Formula::floor_divide: return std::floor(a / b);
    case Formula::floor_modulo: return floor_modulo(a, b);
    case Formula::truncate_divide: return std::trunc(a / b);
    case Formula::truncate_modulo: return std::fmod(a, b);
    case Formula::power: return std::pow(a, b);
    case Formula::identity: return a;
    case Formula::negate: return -a;
    case Formula::absolute: return std::abs(a);
    case Formula::square: return a * a;
    case Formula::sign: return std::isnan(a) ? a : unless_zero(a, std::copysign(T{1}, a));
    case Formula::one: return 1;
    case Formula::multiply_no_nan: return unless_zero(b, a * b);
    case Formula::divide_no_nan: return unless_zero(b, a / b);
    case Formula::x_divide_y: return unless_zero(a, a / b);
    case Formula::x_log_y: return unless_zero(a, a * std::log(b));
    case Formula::x_log1p_y: return unless_zero(a, a * std::log1p(b));
    case Formula::next_after: return std::nextafter(a, b);
    case Formula::reciprocal: return 1 / a;
    case Formula::sqrt: return std::sqrt(a);
    case Formula::rsqrt: return 1 / std::sqrt(a);
    case Formula::exp: return std::exp(a);
    case Formula::expm1: return std::expm1(a);
    case Formula::log: return std::log(a);
    case Formula::log1p: return std::log1p(a);
    case Formula::floor: return std::floor(a);
    case Formula::ceil: return std::ceil(a);
    case Formula::round: return std::rint(a);
    case Formula::sin: return std::sin(a);
    case Formula::cos: return std::cos(a);
    case Formula::tan: return std::tan(a);
    case Formula::asin: return std::asin(a);
    case Formula::acos: return std::acos(a);
    case Formula::atan: return std::atan(a);
    case Formula::atan2: return std::atan2(a, b);
    case Formula::sinh: return std::sinh(a);
    case Formula::cosh: return std::cosh(a);
    case Formula::tanh: return std::tanh(a);
    case Formula::asinh: return std::asinh(a);
    case Formula::acosh: return std::acosh(a);
    case Formula::atanh: return std::atanh(a);
    case Formula::erf: return std::erf(a);
    case Formula::erfc: return std::erfc(a);
    default: return apply_activation(formula, a, b, alpha);
  }
}

}  // namespace troupe
