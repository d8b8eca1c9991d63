#pragma once

#include <string_view>
#include <vector>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

inline constexpr std::string_view ascii_spaces = " \t\n\v\f\r";

/// `text` without ASCII white space at either end.
std::string_view strip_spaces(std::string_view text);

/// The value of an input that must be one string.
const std::string& string_value(const Operation& op, int input);

/// The shape rule of an op that turns each string of its first input into a `Result`.
template <DType Result>
Types per_string(const Operation& op) {
  return {{Result, op.shape(0)}};
}

/// Whether StringLength or Substr counts UTF-8 characters, and not bytes.
bool counts_characters(const Operation& op);
/// Whether StringLower or StringUpper changes all letters, and not just ASCII's.
bool changes_unicode_case(const Operation& op);
/// The axes that a ReduceJoin removes. The first is joined first.
std::vector<int> joined_axes(const Operation& op);

}  // namespace troupe
