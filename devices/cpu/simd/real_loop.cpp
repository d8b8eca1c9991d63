#include "devices/cpu/simd/real_loop.hpp"

#include <initializer_list>
#include <limits>
#include <numbers>

#include "devices/ops/math/scalar_formulas.hpp"

namespace troupe::cpu {
namespace {

using std::numbers::pi;
using std::numbers::sqrt2;
using Limits = std::numeric_limits<double>;

double digamma(double x) {
  if (x <= 0) {
    const double fraction = x - std::round(x);
    return fraction == 0 ? Limits::quiet_NaN() : digamma(1 - x) - (pi / std::tan(pi * fraction));
  }
  // The asymptotic series reaches a double's precision from 16 on.
  double sum = 0;
  while (x < 16) sum -= 1 / x++;
  double series = 0;
  for (const double term : {1. / 132, -1. / 240, 1. / 252, -1. / 120, 1. / 12}) {
    series = (series + term) / (x * x);
  }
  return sum + std::log(x) - (0.5 / x) - series;
}

/// The y >= 0 whose erf is `head` and whose erfc is `tail`. The smaller of the two is the precise
/// one.
double invert_erf(double head, double tail) {
  if (tail == 0) return Limits::infinity();
  const bool is_central = head < tail;
  double y = is_central ? head : std::sqrt(-std::log(tail));
  // Newton's method, far out on the logarithm, which is nearly a parabola.
  for (int step = 0; step < 7; ++step) {
    const double slope = 2 * std::numbers::inv_sqrtpi * std::exp(-y * y);
    const double rest = std::erfc(y);
    y += (is_central ? head - std::erf(y) : std::log(rest / tail) * rest) / slope;
  }
  return y;
}

double apply_special(Formula formula, double x) {
  int sign = 0;
  switch (formula) {
    // std::lgamma writes a global.
    case Formula::lgamma: return ::lgamma_r(x, &sign);
    case Formula::digamma: return digamma(x);
    case Formula::erfinv: return std::copysign(invert_erf(std::abs(x), 1 - std::abs(x)), x);
    default:
      return std::copysign(sqrt2 * invert_erf(std::abs((2 * x) - 1), 2 * std::min(x, 1 - x)),
                           x - 0.5);
  }
}

}  // namespace

template <class T>
void apply_one_by_one(Formula formula, float alpha, const T* a, const T* b, T* out,
                      std::size_t count) {
  const auto loop = [=](auto compute) {
    for (std::size_t i = 0; i < count; ++i) out[i] = compute(a[i], b[i]);
  };
  if (!is_special(formula)) return scalar::with_formula<T>(formula, alpha, loop);
  loop([formula](T x, T /*unused*/) { return static_cast<T>(apply_special(formula, x)); });
}

template void apply_one_by_one(Formula, float, const float*, const float*, float*, std::size_t);
template void apply_one_by_one(Formula, float, const double*, const double*, double*, std::size_t);

}  // namespace troupe::cpu
