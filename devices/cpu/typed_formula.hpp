#pragma once

#include <type_traits>

#include "devices/ops/real_formula.hpp"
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

template <class T>
T integer_floor_divide(T a, T b) {
  require(b != 0, "integer division by zero");
  // The lowest value over -1 would trap.
  if (std::cmp_equal(b, -1)) return static_cast<T>(-wide(a));
  const bool rounded_up = a % b != 0 && std::cmp_less(a, 0) != std::cmp_less(b, 0);
  return static_cast<T>((a / b) - (rounded_up ? 1 : 0));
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

/// A formula on any arithmetic type. Shape rules keep the formulas for floats away from integers.
template <class T>
T apply_typed(Formula formula, T a, T b, float alpha = 0) {
  if constexpr (std::is_floating_point_v<T>) {
    return apply_real<T>(formula, a, b, alpha);
  } else if constexpr (std::is_same_v<T, bool>) {
    fail(Code::unimplemented, "bool has no arithmetic");
  } else {
    switch (formula) {
      case Formula::add: return static_cast<T>(wide(a) + wide(b));
      case Formula::subtract: return static_cast<T>(wide(a) - wide(b));
      case Formula::multiply: return static_cast<T>(wide(a) * wide(b));
      case Formula::maximum: return std::max(a, b);
      case Formula::minimum: return std::min(a, b);
      case Formula::squared_difference:
        return static_cast<T>((wide(a) - wide(b)) * (wide(a) - wide(b)));
      case Formula::floor_divide: return integer_floor_divide(a, b);
      case Formula::floor_modulo:
        return static_cast<T>(wide(a) - (wide(integer_floor_divide(a, b)) * wide(b)));
      case Formula::power: return integer_power(a, b);
      case Formula::negate: return static_cast<T>(-wide(a));
      case Formula::absolute: return std::cmp_less(a, 0) ? static_cast<T>(-wide(a)) : a;
      case Formula::square: return static_cast<T>(wide(a) * wide(a));
      case Formula::sign: return static_cast<T>(std::cmp_less(a, 0) ? -1 : int{a != 0});
      case Formula::one: return 1;
      case Formula::relu: return std::max<T>(a, 0);
      case Formula::relu6: return std::clamp<T>(a, 0, 6);
      default: fail(Code::unimplemented, "{} is not supported here", dtype_of<T>());
    }
  }
}

}  // namespace troupe::cpu
