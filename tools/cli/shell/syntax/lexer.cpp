#include "shell/syntax/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "shell/syntax/splitter.hpp"

namespace troupe::cli::shell {
namespace {

// The longer of two that start alike comes first.
constexpr auto symbols = std::to_array<std::string_view>(
    {"...", "**", "//", "==", "!=", "<=", ">=", "+=", "-=", "+", "-", "*", "/",
     "%",   "<",  ">",  "=",  "(",  ")",  "[",  "]",  ",",  ":", ".", "@"});

struct SyntaxHint {
  std::string_view start;
  std::string_view hint;
};
constexpr std::string_view plain_quotes = "a string takes plain quotes: \" or '";
constexpr std::string_view save_as_utf8 = "a script must be saved as UTF-8";
constexpr auto syntax_hints = std::to_array<SyntaxHint>({{"^", "a power is a ** b"},
                                                         {"&", "write 'and', or BitwiseAnd(a, b)"},
                                                         {"|", "write 'or', or BitwiseOr(a, b)"},
                                                         {"!", "write 'not'"},
                                                         {"{", "a list takes square brackets"},
                                                         {";", "rows are lists: [[1, 2], [3, 4]]"},
                                                         {"\\", "type help for the commands"},
                                                         {"?", "type help for the commands"},
                                                         {"“", plain_quotes},
                                                         {"”", plain_quotes},
                                                         {"‘", plain_quotes},
                                                         {"’", plain_quotes},
                                                         {"−", "a minus is -"},
                                                         {"\xFF", save_as_utf8},
                                                         {"\xFE", save_as_utf8},
                                                         {{"\0", 1}, save_as_utf8}});

bool is_digit(char character) {
  return character >= '0' && character <= '9';
}

class Lexer {
 public:
  Lexer(std::string_view text, std::size_t start) : text_(text), next_(start) {}

  Token next(bool follows_at) {
    skip([](char each) { return each == ' ' || each == '\n'; });
    first_ = next_;
    if (rest().empty()) return token(Token::Kind::end);
    const char first = rest()[0];
    if (first == '"' || first == '\'') return string();
    if (follows_at && is_in_device(first)) {
      skip(is_in_device);
      return token(Token::Kind::device);
    }
    if (is_digit(first) || (first == '.' && rest().size() > 1 && is_digit(rest()[1]))) {
      return number();
    }
    if (!is_in_name(first)) return symbol();
    skip(is_in_name);
    return token(is_name(taken()) ? Token::Kind::name : Token::Kind::symbol);
  }

 private:
  std::string_view rest() const { return text_.substr(next_); }
  std::string_view taken() const { return text_.substr(first_, next_ - first_); }
  Span span() const { return {first_, next_}; }

  Token token(Token::Kind kind, Constant constant = {}) const {
    return {kind, span(), taken(), std::move(constant)};
  }

  void skip(bool (*belongs)(char)) {
    while (next_ < text_.size() && belongs(text_[next_])) ++next_;
  }

  Token number() {
    const auto is_in_number = [](char each) { return is_in_name(each) || each == '.'; };
    skip(is_in_number);
    const bool has_exponent = taken().ends_with('e') || taken().ends_with('E');
    if (has_exponent && (rest().starts_with('-') || rest().starts_with('+'))) {
      ++next_;
      skip(is_in_number);
    }
    return std::ranges::all_of(taken(), is_digit) ? number_as<std::int64_t>() : number_as<double>();
  }

  template <class T>
  Token number_as() const {
    T value = 0;
    const auto [end, error] = std::from_chars(taken().begin(), taken().end(), value);
    if (end != taken().end()) refuse(span(), fmt::format("'{}' is not a number", taken()));
    if (error != std::errc()) refuse(span(), "this number does not fit 64 bits");
    return token(Token::Kind::constant, value);
  }

  Token string() {
    const std::optional<std::size_t> length = quoted_length(rest());
    if (!length) refuse({first_, text_.size()}, "this string has no closing quote");
    std::string value;
    for (++next_; next_ + 1 < first_ + *length;) {
      value += rest()[0] == '\\' ? escaped() : text_[next_++];
    }
    ++next_;
    return token(Token::Kind::constant, std::move(value));
  }

  char escaped() {
    constexpr std::string_view letters = "nrt\\\"'";
    constexpr std::string_view meanings = "\n\r\t\\\"'";
    if (const std::size_t found = letters.find(rest()[1]); found != std::string_view::npos) {
      next_ += 2;
      return meanings[found];
    }
    const std::string_view digits = rest().substr(2, 2);
    unsigned char byte = 0;
    if (rest()[1] != 'x' ||
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr - digits.begin() != 2) {
      refuse({next_, next_ + 2}, "this escape is unknown",
             R"(there are \n \r \t \\ \" \' and \x1b)");
    }
    next_ += 4;
    return static_cast<char>(byte);
  }

  Token symbol() {
    for (const std::string_view each : symbols) {
      if (!rest().starts_with(each)) continue;
      next_ += each.size();
      return token(Token::Kind::symbol);
    }
    std::string hint;
    for (const SyntaxHint& each : syntax_hints) {
      if (rest().starts_with(each.start)) hint = each.hint;
    }
    ++next_;
    skip([](char each) { return (static_cast<unsigned char>(each) & 0xC0U) == 0x80U; });
    refuse(span(), taken()[0] == '\0' ? "unexpected NUL" : fmt::format("unexpected '{}'", taken()),
           hint);
  }

  std::string_view text_;
  std::size_t first_ = 0;
  std::size_t next_;
};

}  // namespace

std::vector<Token> tokenise(std::string_view text, std::size_t start) {
  Lexer lexer(text, start);
  std::vector<Token> tokens{lexer.next(false)};
  while (tokens.back().kind != Token::Kind::end) {
    tokens.push_back(lexer.next(tokens.back().text == "@"));
  }
  return tokens;
}

bool is_in_name(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         is_digit(character) || character == '_';
}

bool is_in_device(char character) {
  return is_in_name(character) || character == '/' || character == ':';
}

bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_in_name) &&
         text != "and" && text != "or" && text != "not";
}

}  // namespace troupe::cli::shell
