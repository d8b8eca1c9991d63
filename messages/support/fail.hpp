#pragma once

#include <fmt/core.h>

#include <exception>
#include <string_view>
#include <utility>

#include "troupe/dtype.hpp"
#include "troupe/shape.hpp"
#include "troupe/status.hpp"

namespace troupe {

[[noreturn]] void throw_error(Code code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(Code code, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(code, format, fmt::make_format_args(args...));
}

/// Throws InvalidArgument unless `holds`.
template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) throw_error(Code::invalid_argument, format, fmt::make_format_args(args...));
}

/// Turns any exception into a status, so that it can travel in a message.
Status status_of(const std::exception_ptr& exception);

/// Runs `body`, and returns what it throws as a status.
template <class Body>
Status catch_status(Body&& body) {
  try {
    std::forward<Body>(body)();
    return {};
  } catch (...) {
    return status_of(std::current_exception());
  }
}

/// Rethrows the exception being handled as an Error whose message starts with `place`.
[[noreturn]] void rethrow_with_context(std::string_view place);

/// Runs `body`, naming `place` in whatever it throws.
template <class Body>
auto with_context(std::string_view place, Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (...) {
    rethrow_with_context(place);
  }
}

/// Lets fmt print a type through its to_string.
template <class T>
struct ToStringFormatter {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

}  // namespace troupe

template <>
struct fmt::formatter<troupe::DType> : troupe::ToStringFormatter<troupe::DType> {};
template <>
struct fmt::formatter<troupe::Shape> : troupe::ToStringFormatter<troupe::Shape> {};
template <>
struct fmt::formatter<troupe::PartialShape> : troupe::ToStringFormatter<troupe::PartialShape> {};
