#pragma once

// The definition of each elementwise formula, as an expression of the inputs `a` and `b` and the
// attribute `alpha`. The CPU's scalar, vector and complex loops compile these expressions, and the
// GPU's code generator takes them as text. Each back end supplies the macros' parameters:
//
//   X(name, expression)    defines one formula.
//   C(number)              is a constant.
//   IF(condition, x, y)    selects between two values.
//   ZERO_IF(condition, y)  does so if x is 0, for which vectors have a cheaper instruction.
//   U(value)               is unsigned for integers, so that overflow wraps as in TensorFlow.
//   ROUNDED(value)         is rounded to the dtype in which the tensor is stored.

// clang-format off
/// For integers, floats and complex numbers.
#define TROUPE_NUMBER_FORMULAS(X, C, U) \
  X(add, U(a) + U(b)) \
  X(subtract, U(a) - U(b)) \
  X(multiply, U(a) * U(b)) \
  X(identity, a) \
  X(negate, -U(a)) \
  X(square, U(a) * U(a)) \
  X(one, C(1))

/// For integers and floats.
#define TROUPE_REAL_FORMULAS(X, C, IF, ZERO_IF, U) \
  X(maximum, IF(a < b || is_nan(b), b, a)) \
  X(minimum, IF(b < a || is_nan(b), b, a)) \
  X(at_most, IF(b < a, b, a)) \
  X(at_least, IF(a < b, b, a)) \
  X(squared_difference, (U(a) - U(b)) * (U(a) - U(b))) \
  X(sign, IF(is_nan(a), a, C((a > C(0)) - (a < C(0))))) \
  X(relu, ZERO_IF(a < C(0), a)) \
  X(relu6, IF(a > C(6), C(6), ZERO_IF(a < C(0), a))) \
  X(relu_grad, a * IF(b > C(0), C(1), C(0))) \
  X(relu6_grad, a * IF(b > C(0) && b < C(6), C(1), C(0)))

/// For floats and complex numbers.
#define TROUPE_INEXACT_FORMULAS(X, C, IF, ZERO_IF) \
  X(divide, a / b) \
  X(power, pow(a, b)) \
  X(multiply_no_nan, ZERO_IF(b == C(0), a * b)) \
  X(divide_no_nan, ZERO_IF(b == C(0), a / b)) \
  X(x_divide_y, ZERO_IF(a == C(0), a / b)) \
  X(x_log_y, ZERO_IF(a == C(0), a * log(b))) \
  X(x_log1p_y, ZERO_IF(a == C(0), a * log1p(b))) \
  X(reciprocal, C(1) / a) \
  X(sqrt, sqrt(a)) \
  X(rsqrt, C(1) / sqrt(a)) \
  X(exp, exp(a)) X(expm1, expm1(a)) X(log, log(a)) X(log1p, log1p(a)) \
  X(sin, sin(a)) X(cos, cos(a)) X(tan, tan(a)) \
  X(asin, asin(a)) X(acos, acos(a)) X(atan, atan(a)) \
  X(sinh, sinh(a)) X(cosh, cosh(a)) X(tanh, tanh(a)) \
  X(asinh, asinh(a)) X(acosh, acosh(a)) X(atanh, atanh(a)) \
  X(sigmoid, C(1) / (C(1) + exp(-a))) \
  X(sigmoid_grad, b * a * (C(1) - a)) \
  X(tanh_grad, b * (C(1) - a * a))

#define TROUPE_FLOAT_FORMULAS(X, C, IF, ZERO_IF, ROUNDED) \
  X(floor_divide, floor(ROUNDED(a / b))) \
  X(floor_modulo, floored(fmod(a, b), b)) \
  X(truncate_divide, trunc(ROUNDED(a / b))) \
  X(truncate_modulo, fmod(a, b)) \
  X(absolute, fabs(a)) \
  X(next_after, nextafter(a, b)) \
  X(floor, floor(a)) X(ceil, ceil(a)) X(round, rint(a)) \
  X(atan2, atan2(a, b)) X(erf, erf(a)) X(erfc, erfc(a)) \
  X(leaky_relu, IF(a > C(0), a, a * alpha)) \
  X(elu, IF(a < C(0), expm1(a), a)) \
  X(selu, IF(a < C(0), C(selu_scale_alpha) * expm1(a), C(selu_scale) * a)) \
  X(softplus, ZERO_IF(a < C(0), a) + log1p(exp(-fabs(a)))) \
  X(softsign, a / (C(1) + fabs(a))) \
  X(leaky_relu_grad, IF(b > C(0), a, a * alpha)) \
  X(elu_grad, IF(b < C(0), a * (b + C(1)), a)) \
  X(selu_grad, a * IF(b < C(0), b + C(selu_scale_alpha), C(selu_scale))) \
  X(softplus_grad, a / (C(1) + exp(-b))) \
  X(softsign_grad, a / ((C(1) + fabs(b)) * (C(1) + fabs(b)))) \
  X(sqrt_grad, ZERO_IF(b == C(0), C(0.5) * b / a)) \
  X(rsqrt_grad, ZERO_IF(b == C(0), C(-0.5) * (b * a) * (a * a))) \
  X(reciprocal_grad, ZERO_IF(b == C(0), -b * a * a))

/// The caller rules out a divisor of zero and a negative exponent.
#define TROUPE_INTEGER_FORMULAS(X, U) \
  X(divide, quotient(a, b)) \
  X(truncate_divide, quotient(a, b)) \
  X(truncate_modulo, modulo(a, b)) \
  X(floor_divide, U(quotient(a, b)) - U(floored(modulo(a, b), b) != modulo(a, b))) \
  X(floor_modulo, floored(modulo(a, b), b)) \
  X(power, integer_power(U(a), U(b))) \
  X(round, a) \
  X(absolute, a < 0 ? -U(a) : U(a)) \
  X(bitwise_and, a & b) X(bitwise_or, a | b) X(bitwise_xor, a ^ b) X(invert, ~a) \
  X(shift_left, U(a) << shift_distance(b)) \
  X(shift_right, a >> shift_distance(b))

/// These give bool.
#define TROUPE_PREDICATE_FORMULAS(X) \
  X(equal, a == b) X(not_equal, a != b) \
  X(less, a < b) X(less_equal, a <= b) X(greater, a > b) X(greater_equal, a >= b) \
  X(approximately_equal, fabs(a - b) <= alpha) \
  X(is_nan, is_nan(a)) X(is_inf, !is_nan(a) && is_nan(a - a)) X(is_finite, !is_nan(a - a)) \
  X(logical_and, a & b) X(logical_or, a | b) X(logical_not, a == 0)

/// The definitions of what the formulas use beyond <cmath>. They need no headers.
// NOLINTBEGIN(bugprone-macro-parentheses): INLINE is a specifier
#define TROUPE_FORMULA_HELPERS(INLINE) \
  constexpr double selu_scale = 1.0507009873554805; \
  constexpr double selu_scale_alpha = 1.7580993408473768; \
  template <class T> INLINE bool is_nan(T x) { return x != x; } \
  /* Dividing the lowest value by -1 would trap. */ \
  template <class T> INLINE T quotient(T a, T b) { \
    return T(-1) < 0 && b == T(-1) ? T(0 - (unsigned long long)a) : T(a / b); \
  } \
  template <class T> INLINE T modulo(T a, T b) { \
    return T(-1) < 0 && b == T(-1) ? T(0) : T(a % b); \
  } \
  /* Gives a remainder the sign of its divisor. */ \
  template <class T> INLINE T floored(T rest, T b) { \
    return rest != 0 && (rest < 0) != (b < 0) ? T(rest + b) : rest; \
  } \
  template <class T> INLINE T integer_power(T base, T exponent) { \
    T result = 1; \
    for (; exponent != 0; exponent >>= 1, base *= base) if (exponent & 1) result *= base; \
    return result; \
  } \
  template <class T> INLINE int shift_distance(T wanted) { \
    constexpr int most = 8 * sizeof(T) - 1; \
    return wanted < 0 ? 0 : wanted > T(most) ? most : int(wanted); \
  }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

// IF and ZERO_IF, for the back ends that compute one element at a time. `T` is its type.
#define TROUPE_SCALAR_IF(condition, x, y) ((condition) ? (x) : (y))
#define TROUPE_SCALAR_ZERO_IF(condition, y) ((condition) ? T(0) : (y))
