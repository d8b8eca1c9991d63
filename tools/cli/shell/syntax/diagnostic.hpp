#pragma once

#include <string>
#include <string_view>
#include <troupe/status.hpp>
#include <vector>

namespace troupe::cli::shell {

using Words = std::vector<std::string>;

/// A range of bytes in a statement's text.
struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// An error, with the part of the statement that it is about, and perhaps advice.
struct Diagnostic : Error {
  Diagnostic(const Status& status, Span where, std::string advice = {})
      : Error(status), span(where), hint(std::move(advice)) {}

  Span span;
  std::string hint;
};

/// Throws an InvalidArgument.
[[noreturn]] void refuse(Span span, const std::string& message, const std::string& hint = {});
/// Throws a NotFound for the `kind` called `name`, and suggests the nearest of `known`, or else
/// `advice`.
[[noreturn]] void refuse_unknown(Span span, std::string_view kind, std::string_view name,
                                 const Words& known, const std::string& advice = {});

/// Calls `action`, and attaches `span` to an error that has no span yet.
template <class Action>
decltype(auto) at(Span span, const Action& action) {
  try {
    return action();
  } catch (const Diagnostic&) {
    throw;
  } catch (const Error& error) {
    throw Diagnostic(error.status(), span);
  }
}

std::string joined(const Words& words, std::string_view between = ", ");
std::string lower_case(std::string_view text);
/// As in "1 input" and "2 inputs".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace troupe::cli::shell
