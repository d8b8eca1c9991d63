#include "devices/cpu/math/merge.hpp"

#include <cmath>
#include <complex>

#include "devices/cpu/simd/simd.hpp"
#include "devices/ops/math/scalar_formulas.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/core/half.hpp"

namespace troupe::cpu {
namespace {

template <class T>
T merged(Formula formula, T a, T b) {
  if constexpr (std::is_arithmetic_v<T>) {
    if (formula == Formula::maximum) return scalar::apply<Formula::maximum>(a, b);
    if (formula == Formula::minimum) return scalar::apply<Formula::minimum>(a, b);
  }
  return formula == Formula::add ? scalar::apply<Formula::add>(a, b)
                                 : scalar::apply<Formula::multiply>(a, b);
}

template <class T>
T divided(T value, int divisor) {
  if constexpr (std::is_integral_v<T>) {
    // The divisor may not fit T.
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<T>(static_cast<Wide>(+value) / static_cast<Wide>(divisor));
  } else {
    return value / static_cast<decltype(std::abs(value))>(divisor);
  }
}

/// Computes in T, and stores as Stored.
template <class T, class Stored = T>
void merge_as(Formula formula, const Tensor& a, const Tensor& b, int divisor, void* out) {
  const auto* left = static_cast<const Stored*>(a.data());
  const auto* right = static_cast<const Stored*>(b.data());
  auto* results = static_cast<Stored*>(out);
  const std::size_t count = a.shape().elements();
  if constexpr (std::is_same_v<Stored, float>) {
    simd::apply(formula, 0, left, right, results, count);
    if (divisor == 1) return;
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i) results[i] = divided(results[i], divisor);
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      const T value = merged(formula, static_cast<T>(left[i]), static_cast<T>(right[i]));
      results[i] = static_cast<Stored>(divisor == 1 ? value : divided(value, divisor));
    }
  }
}

}  // namespace

void merge(Formula formula, const Tensor& a, const Tensor& b, int divisor, void* out) {
  switch (a.dtype()) {
    case DType::float16: return merge_as<float, _Float16>(formula, a, b, divisor, out);
    case DType::bfloat16: return merge_as<float, BFloat16>(formula, a, b, divisor, out);
    case DType::complex64: return merge_as<std::complex<float>>(formula, a, b, divisor, out);
    case DType::complex128: return merge_as<std::complex<double>>(formula, a, b, divisor, out);
    default:
      visit_arithmetic(a.dtype(), [&]<class T>(T) { merge_as<T>(formula, a, b, divisor, out); });
  }
}

}  // namespace troupe::cpu
