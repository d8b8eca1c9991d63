#include "tests/support/check.hpp"

#include <cmath>
#include <cstdlib>
#include <random>

#include "messages/core/buffer.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/core/quantised_dtypes.hpp"

namespace troupe::test {
namespace {

template <class T>
bool agrees(const T& actual, const T& expected, double tolerance) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(expected)) return std::isnan(actual);
    if (std::isinf(expected)) return actual == expected;
    return std::abs(actual - expected) <= tolerance * std::max<double>(1, std::abs(expected));
  } else {
    return actual == expected;
  }
}

Tensor parts_of(const Tensor& complex) {
  const DType part = complex.dtype() == DType::complex64 ? DType::float32 : DType::float64;
  return Tensor::borrow(complex.data(), part, {2 * complex.shape().elements()});
}

}  // namespace

std::string error_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string error_mismatch(const std::string& error, Code code, const std::string& part) {
  if (error.starts_with(to_string(code)) && error.find(part) != std::string::npos) return {};
  return fmt::format("expected {} with '{}', got {}", to_string(code), part, error);
}

std::string difference(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (type_of(actual) != type_of(expected)) {
    return fmt::format("{}, expected {}", to_string(type_of(actual)), to_string(type_of(expected)));
  }
  if (is_half(actual.dtype())) {
    return difference(actual.converted(DType::float32), expected.converted(DType::float32),
                      tolerance);
  }
  if (is_complex(actual.dtype()))
    return difference(parts_of(actual), parts_of(expected), tolerance);
  const auto compare = [&]<class T>(const T&) {
    const auto got = actual.values<T>();
    const auto wanted = expected.values<T>();
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (agrees(got[i], wanted[i], tolerance)) continue;
      return fmt::format("element {} is {}, expected {}", i, got[i], wanted[i]);
    }
    return std::string();
  };
  return actual.dtype() == DType::string ? compare(std::string())
                                         : visit_arithmetic(storage_dtype(actual.dtype()), compare);
}

Tensor floats(const std::vector<float>& values) {
  return floats(values, {std::ssize(values)});
}

Tensor floats(const std::vector<float>& values, const Shape& shape) {
  return Tensor::from(values, shape);
}

Tensor ints(const std::vector<std::int32_t>& values) {
  return ints(values, {std::ssize(values)});
}

Tensor ints(const std::vector<std::int32_t>& values, const Shape& shape) {
  return Tensor::from(values, shape);
}

Tensor noise(const Shape& shape, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(shape.elements());
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return floats(values, shape);
}

}  // namespace troupe::test
