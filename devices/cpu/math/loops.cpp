#include "devices/cpu/math/loops.hpp"

#include <array>
#include <functional>

#include "devices/cpu/math/typed_formula.hpp"
#include "devices/cpu/simd/real_loop.hpp"
#include "devices/cpu/simd/simd.hpp"
#include "messages/dtypes.hpp"
#include "messages/half.hpp"

namespace troupe::cpu {
namespace {

/// A loop for one function, which the compiler can vectorise.
template <class T, class Function>
void fixed_loop(Formula /*formula*/, float /*alpha*/, const void* a, const void* b, void* out,
                std::int64_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  using Result = std::invoke_result_t<Function, T, T>;
  auto* results =
      static_cast<std::conditional_t<std::is_same_v<Result, bool>, std::uint8_t, T>*>(out);
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) results[i] = Function()(x[i], y[i]);
}

template <Loop loop>
void swapped(Formula formula, float alpha, const void* a, const void* b, void* out,
             std::int64_t count) {
  loop(formula, alpha, b, a, out, count);
}

template <Formula formula>
struct Basic {
  template <class T>
  T operator()(T a, T b) const {
    return apply_basic<formula>(a, b);
  }
};

template <class T>
void general_loop(Formula formula, float alpha, const void* a, const void* b, void* out,
                  std::int64_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  auto* results = static_cast<T*>(out);
  if constexpr (std::is_same_v<T, float>) {
    simd::apply(formula, alpha, x, y, results, count);
  } else if constexpr (std::is_same_v<T, double>) {
    apply_one_by_one(formula, alpha, x, y, results, count);
  } else {
    for (std::int64_t i = 0; i < count; ++i) results[i] = apply_integer(formula, x[i], y[i]);
  }
}

template <class T>
void classify_loop(Formula formula, float alpha, const void* a, const void* b, void* out,
                   std::int64_t count) {
  const auto* x = static_cast<const T*>(a);
  const auto* y = static_cast<const T*>(b);
  auto* results = static_cast<bool*>(out);
  for (std::int64_t i = 0; i < count; ++i) {
    switch (formula) {
      case Formula::is_nan: results[i] = std::isnan(x[i]); break;
      case Formula::is_inf: results[i] = std::isinf(x[i]); break;
      case Formula::is_finite: results[i] = std::isfinite(x[i]); break;
      default: results[i] = std::abs(x[i] - y[i]) <= alpha;
    }
  }
}

/// Where the sign makes no difference, integers of one size share their loops.
template <class T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

template <class T>
Loop predicate_for(Formula formula) {
  switch (formula) {
    case Formula::equal: return fixed_loop<Signless<T>, std::equal_to<>>;
    case Formula::not_equal: return fixed_loop<Signless<T>, std::not_equal_to<>>;
    case Formula::less: return fixed_loop<T, std::less<>>;
    case Formula::less_equal: return fixed_loop<T, std::less_equal<>>;
    case Formula::greater: return swapped<fixed_loop<T, std::less<>>>;
    case Formula::greater_equal: return swapped<fixed_loop<T, std::less_equal<>>>;
    default: return std::is_same_v<T, float> ? classify_loop<float> : classify_loop<double>;
  }
}

template <class T>
Loop arithmetic_for(Formula formula) {
  if constexpr (!std::is_same_v<T, float>) {
    switch (formula) {
      case Formula::add: return fixed_loop<Signless<T>, Basic<Formula::add>>;
      case Formula::subtract: return fixed_loop<Signless<T>, Basic<Formula::subtract>>;
      case Formula::multiply: return fixed_loop<Signless<T>, Basic<Formula::multiply>>;
      case Formula::maximum: return fixed_loop<T, Basic<Formula::maximum>>;
      case Formula::minimum: return fixed_loop<T, Basic<Formula::minimum>>;
      default: break;
    }
  }
  return general_loop<T>;
}

Loop logic_for(Formula formula) {
  using Byte = std::uint8_t;
  switch (formula) {
    case Formula::logical_and: return fixed_loop<Byte, std::bit_and<>>;
    case Formula::logical_or: return fixed_loop<Byte, std::bit_or<>>;
    case Formula::logical_not:
      return fixed_loop<Byte, decltype([](Byte a, Byte) { return a == 0; })>;
    default: return loop_for(DType::uint8, formula);
  }
}

/// Computes in float32, and rounds after each formula, as TensorFlow does.
template <DType half>
void half_loop(Formula formula, float alpha, const void* a, const void* b, void* out,
               std::int64_t count) {
  constexpr std::int64_t stretch = 256;
  std::array<float, stretch> x;
  std::array<float, stretch> y;
  const Loop loop = loop_for(DType::float32, formula);
  for (std::int64_t start = 0; start < count; start += stretch) {
    const std::int64_t length = std::min(stretch, count - start);
    widen(half, static_cast<const std::uint16_t*>(a) + start, x.data(), length);
    widen(half, static_cast<const std::uint16_t*>(b) + start, y.data(), length);
    if (gives_bool(formula)) {
      loop(formula, alpha, x.data(), y.data(), static_cast<bool*>(out) + start, length);
      continue;
    }
    void* const results = static_cast<std::uint16_t*>(out) + start;
    if (formula == Formula::floor_divide || formula == Formula::truncate_divide) {
      // Rounding the quotient can carry it to the next whole number.
      simd::apply(Formula::divide, alpha, x.data(), y.data(), x.data(), length);
      narrow(half, x.data(), results, length);
      widen(half, results, x.data(), length);
      y.fill(1);
    }
    loop(formula, alpha, x.data(), y.data(), x.data(), length);
    narrow(half, x.data(), results, length);
  }
}

}  // namespace

Loop loop_for(DType dtype, Formula formula) {
  if (dtype == DType::float16) return half_loop<DType::float16>;
  if (dtype == DType::bfloat16) return half_loop<DType::bfloat16>;
  if (is_complex(dtype)) return complex_loop_for(dtype, formula);
  return visit_arithmetic(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      return logic_for(formula);
    } else {
      return gives_bool(formula) ? predicate_for<T>(formula) : arithmetic_for<T>(formula);
    }
  });
}

}  // namespace troupe::cpu
