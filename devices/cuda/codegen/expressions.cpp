// The text of generated kernels: each formula, and what those call.
#include <map>

#include "devices/cuda/codegen/chain_source.hpp"
#include "devices/cuda/codegen/nvrtc.hpp"

namespace troupe::cuda {
namespace {

using Expressions = std::map<Formula, std::string_view>;

const Expressions& for_floats() {
  using enum Formula;
  static const Expressions table{
      {add, "a + b"},
      {subtract, "a - b"},
      {multiply, "a * b"},
      {squared_difference, "(a - b) * (a - b)"},
      {divide, "a / b"},
      {floor_divide, "floor(T(S(a / b)))"},
      {floor_modulo, "floored(fmod(a, b), b)"},
      {truncate_divide, "trunc(T(S(a / b)))"},
      {truncate_modulo, "fmod(a, b)"},
      {power, "pow(a, b)"},
      {negate, "-a"},
      {absolute, "fabs(a)"},
      {square, "a * a"},
      {multiply_no_nan, "b == 0 ? 0 : a * b"},
      {divide_no_nan, "b == 0 ? 0 : a / b"},
      {x_divide_y, "a == 0 ? 0 : a / b"},
      {x_log_y, "a == 0 ? 0 : a * log(b)"},
      {x_log1p_y, "a == 0 ? 0 : a * log1p(b)"},
      {next_after, "nextafter(a, b)"},
      {reciprocal, "1 / a"},
      {sqrt, "sqrt(a)"},
      {rsqrt, "1 / sqrt(a)"},
      {exp, "exp(a)"},
      {expm1, "expm1(a)"},
      {log, "log(a)"},
      {log1p, "log1p(a)"},
      {floor, "floor(a)"},
      {ceil, "ceil(a)"},
      {round, "rint(a)"},
      {sin, "sin(a)"},
      {cos, "cos(a)"},
      {tan, "tan(a)"},
      {asin, "asin(a)"},
      {acos, "acos(a)"},
      {atan, "atan(a)"},
      {atan2, "atan2(a, b)"},
      {sinh, "sinh(a)"},
      {cosh, "cosh(a)"},
      {tanh, "tanh(a)"},
      {asinh, "asinh(a)"},
      {acosh, "acosh(a)"},
      {atanh, "atanh(a)"},
      {erf, "erf(a)"},
      {erfc, "erfc(a)"},
      {sigmoid, "1 / (1 + exp(-a))"},
      {leaky_relu, "a > 0 ? a : a * alpha"},
      {elu, "a < 0 ? expm1(a) : a"},
      {selu, "a < 0 ? T(selu_depth) * expm1(a) : T(selu_scale) * a"},
      {softplus, "(a < 0 ? 0 : a) + log1p(exp(-fabs(a)))"},
      {softsign, "a / (1 + fabs(a))"},
      {leaky_relu_grad, "b > 0 ? a : a * alpha"},
      {elu_grad, "b < 0 ? a * (b + 1) : a"},
      {selu_grad, "a * (b < 0 ? b + T(selu_depth) : T(selu_scale))"},
      {softplus_grad, "a / (1 + exp(-b))"},
      {softsign_grad, "a / ((1 + fabs(b)) * (1 + fabs(b)))"},
      {sigmoid_grad, "b * a * (1 - a)"},
      {tanh_grad, "b * (1 - a * a)"},
      {sqrt_grad, "b == 0 ? 0 : T(0.5) * b / a"},
      {rsqrt_grad, "b == 0 ? 0 : T(-0.5) * (b * a) * (a * a)"},
      {reciprocal_grad, "b == 0 ? 0 : -b * a * a"},
      {approximately_equal, "fabs(a - b) <= alpha"},
      {is_nan, "a != a"},
      {is_inf, "a == a && a - a != 0"},
      {is_finite, "a - a == 0"},
  };
  return table;
}

/// Unsigned arithmetic wraps, as TensorFlow's does.
const Expressions& for_integers() {
  using enum Formula;
  static const Expressions table{
      {add, "U(a) + U(b)"},
      {subtract, "U(a) - U(b)"},
      {multiply, "U(a) * U(b)"},
      {squared_difference, "(U(a) - U(b)) * (U(a) - U(b))"},
      {divide, "quotient(a, b)"},
      {truncate_divide, "quotient(a, b)"},
      {truncate_modulo, "rest(a, b)"},
      {floor_divide, "U(quotient(a, b)) - U(floored(rest(a, b), b) != rest(a, b))"},
      {floor_modulo, "floored(rest(a, b), b)"},
      {power, "raised(U(a), U(b))"},
      {round, "a"},
      {negate, "0 - U(a)"},
      {absolute, "a < 0 ? 0 - U(a) : U(a)"},
      {square, "U(a) * U(a)"},
      {bitwise_and, "a & b"},
      {bitwise_or, "a | b"},
      {bitwise_xor, "a ^ b"},
      {invert, "~a"},
      {shift_left, "U(a) << shift_distance(b)"},
      {shift_right, "a >> shift_distance(b)"},
      {logical_and, "a && b"},
      {logical_or, "a || b"},
      {logical_not, "!a"},
  };
  return table;
}

const Expressions& for_any() {
  using enum Formula;
  static const Expressions table{
      {Formula::maximum, "a < b || b != b ? b : a"},
      {Formula::minimum, "b < a || b != b ? b : a"},
      {at_most, "b < a ? b : a"},
      {at_least, "a < b ? b : a"},
      {identity, "a"},
      {sign, "a != a ? a : T((a > 0) - (a < 0))"},
      {one, "T(1)"},
      {relu, "a < 0 ? T(0) : a"},
      {relu6, "a < 0 ? T(0) : a > 6 ? T(6) : a"},
      {relu_grad, "a * T(b > 0)"},
      {relu6_grad, "a * T(b > 0 && b < 6)"},
      {equal, "a == b"},
      {not_equal, "a != b"},
      {less, "a < b"},
      {less_equal, "a <= b"},
      {greater, "a > b"},
      {greater_equal, "a >= b"},
  };
  return table;
}

}  // namespace

std::string_view expression_of(Formula formula, bool is_floating) {
  if (for_any().contains(formula)) return for_any().at(formula);
  return (is_floating ? for_floats() : for_integers()).at(formula);
}

// It includes nothing, so that NVRTC needs no headers on the machine, and takes little time.
const char* const prelude = R"(
constexpr double selu_scale = 1.0507009873554805;
constexpr double selu_depth = 1.7580993408473768;

#ifdef __CUDA_ARCH__
struct Half {
  unsigned short bits;
  Half() = default;
  __device__ explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};
#endif

struct BrainFloat {
  unsigned short bits;
  BrainFloat() = default;
  __device__ explicit BrainFloat(float x) {
    const unsigned all = __float_as_uint(x);
    bits = (x != x ? all | 0x400000u : all + 0x7fffu + (all >> 16 & 1u)) >> 16;
  }
  __device__ explicit operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

template <class T> struct Computed { using Type = T; };
template <> struct Computed<Half> { using Type = float; };
template <> struct Computed<BrainFloat> { using Type = float; };

template <class To, class From> __device__ inline To convert(From x) {
  return To(static_cast<typename Computed<To>::Type>(x));
}

template <class T, int n> struct alignas(n * sizeof(T)) Pack { T at[n]; };

template <int n, class T> __device__ inline Pack<T, n> load(const T* first) {
  return *reinterpret_cast<const Pack<T, n>*>(first);
}

template <int n, class T> __device__ inline Pack<T, n> collect(const T* first, int stride) {
  Pack<T, n> pack;
#pragma unroll
  for (int k = 0; k < n; ++k) pack.at[k] = first[k * stride];
  return pack;
}

template <class T, int n> __device__ inline void store(void* tensor, unsigned i, const Pack<T, n>& pack) {
  *reinterpret_cast<Pack<T, n>*>(static_cast<T*>(tensor) + i) = pack;
}

// A value out of range gives what it gives on the CPU.
template <class To, class From> __device__ inline To whole_part(From x) {
  if (sizeof(To) < 4 || (sizeof(To) == 4 && To(-1) < 0)) {
    return To(x >= From(-0x1p31) && x < From(0x1p31) ? int(x) : int(0x80000000u));
  }
  if (sizeof(To) == 8 && To(-1) > 0 && x >= From(0x1p63) && x < From(0x1p64)) return To(x);
  return To(x >= From(-0x1p63) && x < From(0x1p63) ? (long long)x : (long long)(1ull << 63));
}

// The lowest value over -1 would overflow.
template <class T> __device__ inline T quotient(T a, T b) {
  return T(-1) < 0 && b == T(-1) ? T(0 - (unsigned long long)a) : T(a / b);
}

template <class T> __device__ inline T rest(T a, T b) { return T(-1) < 0 && b == T(-1) ? T(0) : T(a % b); }

// A remainder with the divisor's sign.
template <class T> __device__ inline T floored(T rest, T b) {
  return rest != 0 && (rest < 0) != (b < 0) ? T(rest + b) : rest;
}

template <class U> __device__ inline U raised(U base, U exponent) {
  U result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

template <class T> __device__ inline int shift_distance(T wanted) {
  constexpr int most = 8 * sizeof(T) - 1;
  return wanted < 0 ? 0 : wanted > T(most) ? most : int(wanted);
}
)";

}  // namespace troupe::cuda
