#pragma once

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"
#include "troupe/status.hpp"
#include "troupe/tensor.hpp"

namespace troupe::test {

/// The text of the Error that `body` throws, as in "NotFound: ...", or "no error".
std::string error_of(const std::function<void()>& body);

/// Empty if `error` has this code and mentions `part`. Otherwise it says what is wrong.
std::string error_mismatch(const std::string& error, Code code, const std::string& part);

#define CHECK_ERROR(expression, code, part)                                                   \
  CHECK(::troupe::test::error_mismatch(::troupe::test::error_of([&] { (void)(expression); }), \
                                       ::troupe::Code::code, part) == std::string())

/// Empty if the tensors agree. Floats may differ by `tolerance`, times the expected value where
/// that is above 1.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance);

#define CHECK_CLOSE(actual, expected, tolerance) \
  CHECK(::troupe::test::difference(actual, expected, tolerance) == std::string())
#define CHECK_SAME(actual, expected) CHECK_CLOSE(actual, expected, 0)

/// A vector, unless a shape is given.
Tensor floats(const std::vector<float>& values);
Tensor floats(const std::vector<float>& values, const Shape& shape);
Tensor ints(const std::vector<std::int32_t>& values);
Tensor ints(const std::vector<std::int32_t>& values, const Shape& shape);
/// Floats from -1 to 1.
Tensor noise(const Shape& shape, unsigned seed = 1);

}  // namespace troupe::test
