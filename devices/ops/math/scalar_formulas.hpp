#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include "devices/ops/math/formula.hpp"
#include "devices/ops/math/formula_table.hpp"
#include "messages/support/fail.hpp"

// The formulas of formula_table.hpp on single integers and floats.
namespace troupe::scalar {

using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::ceil,
    std::cos, std::cosh, std::erf, std::erfc, std::exp, std::expm1, std::fabs, std::floor,
    std::fmod, std::log, std::log1p, std::nextafter, std::pow, std::rint, std::sin, std::sinh,
    std::sqrt, std::tan, std::tanh, std::trunc;

TROUPE_FORMULA_HELPERS(inline)

/// Makes an integer unsigned, so that overflow wraps instead of being undefined.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(+value);
  } else {
    return value;
  }
}

/// For loops that are compiled for one formula. It must be a predicate, or take both integers and
/// floats.
template <Formula formula, class T>
auto apply([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] float alpha = 0) {
  using Result = std::conditional_t<gives_bool(formula), bool, T>;
#define TROUPE_RETURN_IF_CHOSEN(name, expression) \
  if constexpr (formula == Formula::name) return static_cast<Result>(expression);
  TROUPE_NUMBER_FORMULAS(TROUPE_RETURN_IF_CHOSEN, T, wrapping)
  TROUPE_REAL_FORMULAS(TROUPE_RETURN_IF_CHOSEN, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF,
                       wrapping)
  TROUPE_PREDICATE_FORMULAS(TROUPE_RETURN_IF_CHOSEN)
#undef TROUPE_RETURN_IF_CHOSEN
}

template <Formula formula, class T>
void check_operand([[maybe_unused]] T b) {
  if constexpr (std::is_integral_v<T> && divides(formula)) {
    require(b != 0, "integer division by zero");
  } else if constexpr (std::is_integral_v<T> && formula == Formula::power) {
    require(std::cmp_greater_equal(b, 0), "an integer has no negative power");
  }
}

/// Calls `loop` with a function `T(T a, T b)` that computes the formula, so that the choice of
/// formula stays out of the loop. It must be neither a predicate nor a special function.
template <class T, class Loop>
void with_formula(Formula formula, [[maybe_unused]] float alpha, const Loop& loop) {
#define TROUPE_CASE(name, expression)            \
  case Formula::name:                            \
    return loop([=]([[maybe_unused]] T a, T b) { \
      check_operand<Formula::name>(b);           \
      return static_cast<T>(expression);         \
    });
  if constexpr (std::is_floating_point_v<T>) {
    switch (formula) {
      TROUPE_NUMBER_FORMULAS(TROUPE_CASE, T, wrapping)
      TROUPE_REAL_FORMULAS(TROUPE_CASE, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF, wrapping)
      TROUPE_INEXACT_FORMULAS(TROUPE_CASE, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF)
      TROUPE_FLOAT_FORMULAS(TROUPE_CASE, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF, T)
      default: break;
    }
  } else {
    switch (formula) {
      TROUPE_NUMBER_FORMULAS(TROUPE_CASE, T, wrapping)
      TROUPE_REAL_FORMULAS(TROUPE_CASE, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF, wrapping)
      TROUPE_INTEGER_FORMULAS(TROUPE_CASE, wrapping)
      default: break;
    }
  }
#undef TROUPE_CASE
  fail(Code::unimplemented, "{} is not supported here", dtype_of<T>());
}

}  // namespace troupe::scalar
