#include "shell/terminal/float_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <troupe/status.hpp>
#include <troupe/tensor.hpp>

namespace troupe::cli::shell {
namespace {

constexpr int max_decimals = 8;

/// A magnitude as whole.fraction × 10^exponent.
struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;

  static Decimal parse(std::string_view text) {
    const std::size_t e = text.find('e');
    const std::string_view digits = text.substr(0, e);
    const std::size_t point = std::min(digits.find('.'), digits.size());
    return {std::string(digits.substr(0, point)),
            std::string(digits.substr(std::min(point + 1, digits.size()))),
            e == std::string_view::npos ? 0 : std::stoi(std::string(text.substr(e + 1)))};
  }

  int decimals() const { return static_cast<int>(fraction.size()); }

  Decimal trimmed() const {
    return {whole, fraction.substr(0, fraction.find_last_not_of('0') + 1), exponent};
  }

  /// The same number with its point moved, so that the exponent is 0.
  Decimal positional() const {
    if (exponent < 0) return {"0", std::string(-exponent - 1, '0') + whole + fraction};
    std::string digits = whole + fraction;
    digits.resize(std::max<std::size_t>(digits.size(), exponent + 1), '0');
    return {digits.substr(0, exponent + 1), digits.substr(exponent + 1)};
  }
};

double rounded_to(DType dtype, double value) {
  try {
    return Tensor::scalar(value).converted(dtype).converted(DType::float64).values<double>()[0];
  } catch (const Error&) {
    // The largest numbers of a dtype round up beyond its range.
    return INFINITY;
  }
}

Decimal scientific(double magnitude, int decimals) {
  return Decimal::parse(fmt::format("{:.{}e}", magnitude, decimals));
}

/// The fewest digits that tell `magnitude` from its neighbours in `dtype`.
Decimal shortest(double magnitude, DType dtype) {
  std::array<char, 32> text{};
  if (dtype == DType::float64) {
    return Decimal::parse(
        {text.data(),
         std::to_chars(text.begin(), text.end(), magnitude, std::chars_format::scientific).ptr});
  }
  for (int decimals = 0;; ++decimals) {
    const std::string nearest = fmt::format("{:.{}e}", magnitude, decimals);
    // Above a power of two the neighbour is further away, so the next decimal may do instead.
    const double unit = std::pow(10.0, Decimal::parse(nearest).exponent - decimals);
    for (const double candidate : {std::stod(nearest), std::stod(nearest) + unit}) {
      if (rounded_to(dtype, candidate) == magnitude)
        return scientific(candidate, decimals).trimmed();
    }
  }
}

Decimal digits_of(double value, DType dtype, bool is_scientific) {
  const double magnitude = std::abs(value);
  Decimal digits = shortest(magnitude, dtype);
  if (!is_scientific) digits = digits.positional();
  // In an array, a whole number has all its digits instead of trailing zeros.
  if (!is_scientific && digits.fraction.empty()) return {fmt::format("{:.0f}", magnitude)};
  if (digits.decimals() <= max_decimals) return digits;
  if (is_scientific) return scientific(magnitude, max_decimals).trimmed();
  return Decimal::parse(fmt::format("{:.{}f}", magnitude, max_decimals)).trimmed();
}

bool needs_exponents(const std::vector<double>& values, DType dtype) {
  double least = INFINITY;
  double most = 0;
  for (const double value : values) {
    if (!std::isfinite(value) || value == 0) continue;
    least = std::min(least, std::abs(value));
    most = std::max(most, std::abs(value));
  }
  return most >= 1e8 || least < 1e-4 || rounded_to(dtype, most / least) > 1000;
}

std::string sign_of(double value, bool with_plus) {
  if (std::signbit(value) && !std::isnan(value)) return "-";
  return with_plus ? "+" : "";
}

std::string special_text(double value, bool with_plus) {
  return sign_of(value, with_plus) + (std::isnan(value) ? "nan" : "inf");
}

std::string exponent_text(int exponent, int digits) {
  return fmt::format("e{:+0{}}", exponent, digits + 1);
}

}  // namespace

std::vector<std::string> float_column(const std::vector<double>& values, DType dtype,
                                      bool with_plus) {
  const bool is_scientific = needs_exponents(values, dtype);
  std::vector<Decimal> digits(values.size());
  int decimals = 0;
  int exponent_digits = 2;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    digits[i] = digits_of(values[i], dtype, is_scientific);
    decimals = std::max(decimals, digits[i].decimals());
    if (std::abs(digits[i].exponent) >= 100) exponent_digits = 3;
  }
  std::vector<std::string> texts;
  std::size_t width = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) {
      texts.push_back(special_text(values[i], with_plus));
    } else {
      Decimal& own = digits[i];
      if (is_scientific && own.decimals() < decimals)
        own = scientific(std::abs(values[i]), decimals);
      texts.push_back(
          fmt::format("{}{}.{:<{}}{}", sign_of(values[i], with_plus), own.whole, own.fraction,
                      decimals, is_scientific ? exponent_text(own.exponent, exponent_digits) : ""));
    }
    width = std::max(width, texts.back().size());
  }
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

std::string scalar_float_text(double value, DType dtype, bool with_point) {
  if (!std::isfinite(value)) return special_text(value, false);
  const double magnitude = std::abs(value);
  const bool is_scientific = magnitude != 0 && (magnitude < 1e-4 || magnitude >= 1e16);
  Decimal digits = shortest(magnitude, dtype);
  if (!is_scientific) digits = digits.positional();
  if (!is_scientific && with_point && digits.fraction.empty()) digits.fraction = "0";
  return sign_of(value, false) + digits.whole + (digits.fraction.empty() ? "" : ".") +
         digits.fraction + (is_scientific ? exponent_text(digits.exponent, 2) : "");
}

}  // namespace troupe::cli::shell
