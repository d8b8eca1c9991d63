#pragma once

#include <cstdint>
#include <variant>

#include "shell/syntax/diagnostic.hpp"

namespace troupe::cli::shell {

using Constant = std::variant<std::int64_t, double, std::string>;

struct Token {
  /// `and`, `or` and `not` are symbols. A device is what follows an `@`.
  enum class Kind { name, constant, device, symbol, end };

  Kind kind = Kind::end;
  Span span;
  std::string_view text;
  Constant constant;
};

/// The tokens of `text` from `start` on. The last one has the kind `end`.
std::vector<Token> tokenise(std::string_view text, std::size_t start);

bool is_in_name(char character);
bool is_in_device(char character);
bool is_name(std::string_view text);

}  // namespace troupe::cli::shell
