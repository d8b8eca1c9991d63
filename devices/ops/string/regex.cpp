#include "devices/ops/string/regex.hpp"

#include "devices/ops/schema/registry.hpp"
#include "devices/ops/string/strings.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

const std::string& input_or_attribute(const Operation& op, std::string_view attribute, int input) {
  return op.op().starts_with("Static") ? op.attributes().get<std::string>(attribute)
                                       : string_value(op, input);
}

/// Asks for the pattern's value, so that the kernel can compile it once.
void check_pattern(const Operation& op) {
  input_or_attribute(op, "pattern", 1);
  // No kernel runs for an empty input, so the pattern is checked here.
  if (op.shape(0).elements() == 0) compile_pattern(op);
}

Types full_match(const Operation& op) {
  check_pattern(op);
  return per_string<DType::boolean>(op);
}

Types regex_replace(const Operation& op) {
  check_pattern(op);
  rewrite_of(op);
  return per_string<DType::string>(op);
}

}  // namespace

std::shared_ptr<const RE2> compile_pattern(const Operation& op) {
  auto pattern = std::make_shared<const RE2>(input_or_attribute(op, "pattern", 1), RE2::Quiet);
  require(pattern->ok(), "the pattern '{}' is invalid: {}", pattern->pattern(), pattern->error());
  return pattern;
}

const std::string& rewrite_of(const Operation& op) {
  return input_or_attribute(op, "rewrite", 2);
}

OpRegistrations regex_ops() {
  return {
      {"RegexFullMatch(input, pattern: string) -> output: bool", full_match},
      {"StaticRegexFullMatch(input: string) -> output: bool; pattern: string", full_match},
      {"RegexReplace(input, pattern, rewrite: string) -> output: string; replace_global = true",
       regex_replace},
      {"StaticRegexReplace(input: string) -> output: string; "
       "pattern, rewrite: string, replace_global = true",
       regex_replace},
  };
}

}  // namespace troupe
