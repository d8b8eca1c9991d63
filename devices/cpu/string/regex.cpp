#include "devices/ops/string/regex.hpp"

#include "devices/cpu/string/map_strings.hpp"

namespace troupe::cpu {
namespace {

KernelPtr full_match(const Operation& op) {
  return map_strings<bool>(op, [pattern = compile_pattern(op)](const std::string& text) {
    return RE2::FullMatch(text, *pattern);
  });
}

KernelPtr replace(const Operation& op) {
  return map_strings<std::string>(
      op, [pattern = compile_pattern(op), rewrite = rewrite_of(op),
           everywhere = op.attribute<bool>("replace_global")](std::string text) {
        if (everywhere) {
          RE2::GlobalReplace(&text, *pattern, rewrite);
        } else {
          RE2::Replace(&text, *pattern, rewrite);
        }
        return text;
      });
}

}  // namespace

KernelTable regex_kernels() {
  return {
      {"RegexFullMatch", full_match},
      {"RegexReplace", replace},
      {"StaticRegexFullMatch", full_match},
      {"StaticRegexReplace", replace},
  };
}

}  // namespace troupe::cpu
