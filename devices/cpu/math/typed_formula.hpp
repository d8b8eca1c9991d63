#pragma once

#include <algorithm>
#include <type_traits>

#include "devices/ops/math/real_formula.hpp"
#include "messages/fail.hpp"

namespace troupe::cpu {

/// Integer arithmetic goes through this, so that overflow wraps instead of being undefined.
template <class T>
std::uint64_t wide(T value) {
  return static_cast<std::uint64_t>(+value);
}

template <class T>
T integer_power(T base, T exponent) {
  require(std::cmp_greater_equal(exponent, 0), "an integer has no negative power");
  std::uint64_t result = 1;
  std::uint64_t factor = wide(base);
  for (std::uint64_t bits = wide(exponent); bits != 0; bits >>= 1U, factor *= factor) {
    if ((bits & 1U) != 0) result *= factor;
  }
  return static_cast<T>(result);
}

/// Rounds toward zero.
template <class T>
T integer_divide(T a, T b) {
  require(b != 0, "integer division by zero");
  // The lowest value over -1 would trap.
  return static_cast<T>(std::cmp_equal(b, -1) ? -wide(a) : wide(a / b));
}

template <class T>
T integer_modulo(T a, T b) {
  return static_cast<T>(wide(a) - (wide(integer_divide(a, b)) * wide(b)));
}

template <class T>
T integer_floor_divide(T a, T b) {
  const bool rounded_up = integer_modulo(a, b) != 0 && std::cmp_less(a, 0) != std::cmp_less(b, 0);
  return static_cast<T>(wide(integer_divide(a, b)) - (rounded_up ? 1 : 0));
}

template <class T>
T shift_distance(T wanted) {
  return std::clamp<T>(wanted, 0, (8 * sizeof(T)) - 1);
}

/// The commonest formulas, on any number, for loops that are compiled for one of them.
template <Formula formula, class T>
T apply_basic(T a, T b) {
  if constexpr (formula == Formula::maximum) {
    return maximum(a, b);
  } else if constexpr (formula == Formula::minimum) {
    return minimum(a, b);
  } else {
    const auto operate = [](auto x, auto y) {
      if constexpr (formula == Formula::add) return x + y;
      if constexpr (formula == Formula::subtract) return x - y;
      if constexpr (formula == Formula::multiply) return x * y;
    };
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(operate(wide(a), wide(b)));
    } else {
      return operate(a, b);
    }
  }
}

template <class T>
T apply_integer(Formula formula, T a, T b) {
  switch (formula) {
    case Formula::add: return apply_basic<Formula::add>(a, b);
    case Formula::subtract: return apply_basic<Formula::subtract>(a, b);
    case Formula::multiply: return apply_basic<Formula::multiply>(a, b);
    case Formula::maximum:
    case Formula::at_least: return std::max(a, b);
    case Formula::minimum:
    case Formula::at_most: return std::min(a, b);
    case Formula::squared_difference:
      return static_cast<T>((wide(a) - wide(b)) * (wide(a) - wide(b)));
    case Formula::divide:
    case Formula::truncate_divide: return integer_divide(a, b);
    case Formula::truncate_modulo: return integer_modulo(a, b);
    case Formula::floor_divide: return integer_floor_divide(a, b);
    case Formula::floor_modulo:
      return static_cast<T>(wide(a) - (wide(integer_floor_divide(a, b)) * wide(b)));
    case Formula::power: return integer_power(a, b);
    case Formula::identity:
    case Formula::round: return a;
    case Formula::negate: return static_cast<T>(-wide(a));
    case Formula::absolute: return std::cmp_less(a, 0) ? static_cast<T>(-wide(a)) : a;
    case Formula::square: return apply_basic<Formula::multiply>(a, a);
    case Formula::sign: return static_cast<T>(std::cmp_less(a, 0) ? -1 : int{a != 0});
    case Formula::one: return 1;
    case Formula::bitwise_and: return a & b;
    case Formula::bitwise_or: return a | b;
    case Formula::bitwise_xor: return a ^ b;
    case Formula::invert: return static_cast<T>(~a);
    case Formula::shift_left: return static_cast<T>(wide(a) << shift_distance(b));
    case Formula::shift_right: return static_cast<T>(a >> shift_distance(b));
    case Formula::relu: return std::max<T>(a, 0);
    case Formula::relu6: return std::clamp<T>(a, 0, 6);
    case Formula::relu_grad: return b > 0 ? a : 0;
    case Formula::relu6_grad: return b > 0 && b < 6 ? a : 0;
    default: fail(Code::unimplemented, "{} is not supported here", dtype_of<T>());
  }
}

/// A formula on any arithmetic type. Shape rules keep the formulas for floats away from integers.
template <class T>
T apply_typed(Formula formula, T a, T b, float alpha = 0) {
  if constexpr (std::is_floating_point_v<T>) {
    return apply_real<T>(formula, a, b, alpha);
  } else if constexpr (std::is_same_v<T, bool>) {
    fail(Code::unimplemented, "bool has no arithmetic");
  } else {
    return apply_integer(formula, a, b);
  }
}

}  // namespace troupe::cpu
