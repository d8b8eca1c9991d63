#pragma once

#include <cstdint>

namespace troupe {

/// What an elementwise op computes from one element of each input. formula_table.hpp has the
/// definitions.
enum class Formula : std::uint8_t {
  add,
  subtract,
  multiply,
  maximum,
  minimum,
  /// ClipByValue is made of these two. Unlike `minimum` and `maximum`, they ignore a bound that is
  /// NaN.
  at_most,
  at_least,
  squared_difference,
  divide,
  floor_divide,
  floor_modulo,
  truncate_divide,
  truncate_modulo,
  power,
  identity,
  negate,
  absolute,
  square,
  sign,
  one,
  conjugate,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  invert,
  shift_left,
  shift_right,
  multiply_no_nan,
  divide_no_nan,
  x_divide_y,
  x_log_y,
  x_log1p_y,
  next_after,
  reciprocal,
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  floor,
  ceil,
  round,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  atan2,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  erfc,
  sigmoid,
  relu,
  relu6,
  leaky_relu,
  elu,
  selu,
  softplus,
  softsign,
  // These take the incoming gradient, then the activation's input or output.
  relu_grad,
  relu6_grad,
  leaky_relu_grad,
  elu_grad,
  selu_grad,
  softplus_grad,
  softsign_grad,
  // These take the function's output, then the incoming gradient.
  sigmoid_grad,
  tanh_grad,
  sqrt_grad,
  rsqrt_grad,
  reciprocal_grad,
  // Special functions, which only the CPU has.
  lgamma,
  digamma,
  erfinv,
  ndtri,
  // These give bool.
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  approximately_equal,
  is_nan,
  is_inf,
  is_finite,
  logical_and,
  logical_or,
  logical_not,
};

constexpr bool divides(Formula formula) {
  return formula >= Formula::divide && formula <= Formula::truncate_modulo;
}

constexpr bool is_special(Formula formula) {
  return formula >= Formula::lgamma && formula < Formula::equal;
}

constexpr bool gives_bool(Formula formula) {
  return formula >= Formula::equal;
}

}  // namespace troupe
