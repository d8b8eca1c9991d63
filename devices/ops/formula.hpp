#pragma once

#include <cmath>
#include <cstdint>

#include "devices/ops/host_device.hpp"

namespace troupe {

/// What an elementwise op computes from one element of each input.
enum class Formula : std::uint8_t {
  // For integers and floats.
  add,
  subtract,
  multiply,
  maximum,
  minimum,
  squared_difference,
  floor_divide,
  floor_modulo,
  power,
  negate,
  absolute,
  square,
  sign,
  one,
  relu,
  relu6,
  // For floats.
  divide,
  divide_no_nan,
  reciprocal,
  sqrt,
  rsqrt,
  exp,
  log,
  log1p,
  floor,
  erf,
  erfc,
  sigmoid,
  tanh,
  leaky_relu,
  elu,
  relu_grad,
  relu6_grad,
  leaky_relu_grad,
  elu_grad,
  sigmoid_grad,
  tanh_grad,
  sqrt_grad,
  rsqrt_grad,
  // These give bool.
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  // These take bool too.
  logical_and,
  logical_or,
  logical_not,
};

constexpr bool takes_integers(Formula formula) {
  return formula < Formula::divide || formula >= Formula::equal;
}

constexpr bool is_comparison(Formula formula) {
  return formula >= Formula::equal;
}

template <class T>
bool compare(Formula formula, T a, T b) {
  switch (formula) {
    case Formula::equal: return a == b;
    case Formula::not_equal: return a != b;
    case Formula::less: return a < b;
    case Formula::less_equal: return a <= b;
    case Formula::greater: return a > b;
    case Formula::greater_equal: return a >= b;
    case Formula::logical_and: return a != T{} && b != T{};
    case Formula::logical_or: return a != T{} || b != T{};
    default: return a == T{};
  }
}

/// Like TensorFlow's, these two give NaN if either side is NaN.
template <class T>
TROUPE_HOST_DEVICE T maximum(T a, T b) {
  return a < b || std::isnan(b) ? b : a;
}

template <class T>
TROUPE_HOST_DEVICE T minimum(T a, T b) {
  return b < a || std::isnan(b) ? b : a;
}

template <class T>
TROUPE_HOST_DEVICE T floor_modulo(T a, T b) {
  const T rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/// The definition of each formula on floats. Formulas of one input ignore `b`, and only the leaky
/// ones read `alpha`.
template <class T>
TROUPE_HOST_DEVICE T apply_real(Formula formula, T a, T b, T alpha) {
  switch (formula) {
    case Formula::add: return a + b;
    case Formula::subtract: return a - b;
    case Formula::multiply: return a * b;
    case Formula::maximum: return maximum(a, b);
    case Formula::minimum: return minimum(a, b);
    case Formula::squared_difference: return (a - b) * (a - b);
    case Formula::floor_divide: return std::floor(a / b);
    case Formula::floor_modulo: return floor_modulo(a, b);
    case Formula::power: return std::pow(a, b);
    case Formula::negate: return -a;
    case Formula::absolute: return std::abs(a);
    case Formula::square: return a * a;
    case Formula::sign: return a == 0 || std::isnan(a) ? a : std::copysign(T{1}, a);
    case Formula::one: return 1;
    case Formula::relu: return maximum(a, T{0});
    case Formula::relu6: return minimum(maximum(a, T{0}), T{6});
    case Formula::divide: return a / b;
    case Formula::divide_no_nan: return b == 0 ? 0 : a / b;
    case Formula::reciprocal: return 1 / a;
    case Formula::sqrt: return std::sqrt(a);
    case Formula::rsqrt: return 1 / std::sqrt(a);
    case Formula::exp: return std::exp(a);
    case Formula::log: return std::log(a);
    case Formula::log1p: return std::log1p(a);
    case Formula::floor: return std::floor(a);
    case Formula::erf: return std::erf(a);
    case Formula::erfc: return std::erfc(a);
    case Formula::sigmoid: return 1 / (1 + std::exp(-a));
    case Formula::tanh: return std::tanh(a);
    case Formula::leaky_relu: return a > 0 ? a : a * alpha;
    case Formula::elu: return a < 0 ? std::expm1(a) : a;
    // These take the incoming gradient, then the activation's input or output.
    case Formula::relu_grad: return b > 0 ? a : 0;
    case Formula::relu6_grad: return b > 0 && b < 6 ? a : 0;
    case Formula::leaky_relu_grad: return b > 0 ? a : a * alpha;
    case Formula::elu_grad: return b < 0 ? a * (b + 1) : a;
    // These take the function's output, then the incoming gradient.
    case Formula::sigmoid_grad: return b * a * (1 - a);
    case Formula::tanh_grad: return b * (1 - (a * a));
    case Formula::sqrt_grad: return T{0.5} * b / a;
    case Formula::rsqrt_grad: return T{-0.5} * b * a * a * a;
    default: return T{NAN};
  }
}

}  // namespace troupe
