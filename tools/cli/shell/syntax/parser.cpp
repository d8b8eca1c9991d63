#include "shell/syntax/parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

namespace troupe::cli::shell {
namespace {

using Kind = Expression::Kind;
using Expressions = std::vector<Expression>;

/// Bounds the stack that parsing, evaluating and destroying an expression take.
constexpr int max_depth = 200;

/// Precedence levels. A later one binds more tightly.
enum Level { disjunction, conjunction, negation, comparison, sum, product, sign, power };

struct Operator {
  std::string_view symbol;
  std::string_view op;
  Level level;
};

constexpr auto operators = std::to_array<Operator>({{"or", "LogicalOr", disjunction},
                                                    {"and", "LogicalAnd", conjunction},
                                                    {"==", "Equal", comparison},
                                                    {"!=", "NotEqual", comparison},
                                                    {"<", "Less", comparison},
                                                    {"<=", "LessEqual", comparison},
                                                    {">", "Greater", comparison},
                                                    {">=", "GreaterEqual", comparison},
                                                    {"+", "AddV2", sum},
                                                    {"-", "Sub", sum},
                                                    {"*", "Mul", product},
                                                    {"/", "RealDiv", product},
                                                    {"//", "FloorDiv", product},
                                                    {"%", "FloorMod", product},
                                                    {"**", "Pow", power}});

[[noreturn]] void refuse_depth(Span span) {
  refuse(span, fmt::format("an expression may be {} levels deep", max_depth),
         "give some of its parts names");
}

Expressions only(Expression part) {
  Expressions parts;
  parts.push_back(std::move(part));
  return parts;
}

void require_name(const Expression& target) {
  if (target.kind == Kind::name) return;
  refuse(target.span, "expected a name here",
         target.kind == Kind::index ? "a tensor never changes, so make a new one" : "");
}

class Parser {
 public:
  Parser(std::string_view text, std::size_t start) : tokens_(tokenise(text, start)) {}

  Statement statement() {
    Statement made{.value = tuple()};
    if (accept("=")) {
      made.kind = made.value.kind == Kind::call ? Statement::Kind::define : Statement::Kind::assign;
    } else if (accept("+=") || accept("-=")) {
      made.kind = last().text == "+=" ? Statement::Kind::add : Statement::Kind::subtract;
      require_name(made.value);
    }
    if (made.kind != Statement::Kind::show) {
      const bool has_several = made.value.kind == Kind::call || made.value.kind == Kind::tuple;
      made.targets = has_several ? std::move(made.value.parts) : only(std::move(made.value));
      std::ranges::for_each(made.targets, require_name);
      made.value = tuple();
    }
    if (peek().kind != Token::Kind::end) refuse_token("an operator or the statement's end");
    return made;
  }

 private:
  const Token& peek(std::size_t ahead = 0) const { return tokens_[next_ + ahead]; }
  const Token& last() const { return tokens_[next_ - 1]; }
  const Token& take() { return tokens_[next_++]; }
  bool is_at(std::string_view symbol) const { return peek().text == symbol; }

  bool accept(std::string_view symbol) {
    const bool is_there = is_at(symbol);
    if (is_there) ++next_;
    return is_there;
  }

  [[noreturn]] void refuse_token(std::string_view wanted, const std::string& hint = {}) const {
    if (peek().kind == Token::Kind::end)
      refuse(peek().span, fmt::format("expected {}", wanted), hint);
    refuse(peek().span, fmt::format("expected {}, not '{}'", wanted, peek().text), hint);
  }

  /// Makes a node whose span ends with the last token that was taken.
  Expression node(Kind kind, std::size_t begin, Span focus, std::string_view text = {},
                  Expressions parts = {}) const {
    Expression made{kind, {begin, last().span.end}, focus, std::string(text), {}, std::move(parts)};
    for (const Expression& part : made.parts) made.height = std::max(made.height, part.height + 1);
    if (made.height > max_depth) refuse_depth(focus);
    return made;
  }

  Expression tuple() {
    Expressions items = only(expression());
    while (accept(",")) items.push_back(expression());
    if (items.size() == 1) return std::move(items[0]);
    const Span span{items.front().span.begin, items.back().span.end};
    return node(Kind::tuple, span.begin, span, {}, std::move(items));
  }

  Expression expression() {
    const std::size_t begin = peek().span.begin;
    Expression inner = operation(disjunction);
    if (!accept("@")) return inner;
    const auto* quoted = std::get_if<std::string>(&peek().constant);
    if (peek().kind != Token::Kind::device && quoted == nullptr) {
      refuse_token("a device, such as CPU:0", "@ places an op; a matrix product is MatMul(a, b)");
    }
    const Token& device = take();
    if (std::ranges::count(operators, peek().text, &Operator::symbol) > 0) {
      refuse(peek().span, "a device comes last", "use brackets, as in (a @ CPU:0) + b");
    }
    return node(Kind::placed, begin, device.span, quoted != nullptr ? *quoted : device.text,
                only(std::move(inner)));
  }

  /// Parses binary operators of level `lowest` and above.
  Expression operation(int lowest) {
    if (++depth_ > max_depth) refuse_depth(peek().span);
    const std::size_t begin = peek().span.begin;
    Expression left = prefixed();
    for (bool has_compared = false;;) {
      const auto* found = std::ranges::find(operators, peek().text, &Operator::symbol);
      if (found == operators.end() || found->level < lowest) break;
      const Span focus = take().span;
      if (found->level == comparison && std::exchange(has_compared, true)) {
        refuse(focus, "comparisons do not chain", "write a < b and b < c");
      }
      Expressions operands = only(std::move(left));
      operands.push_back(operation(found->level == power ? sign : found->level + 1));
      left = node(Kind::operation, begin, focus, found->op, std::move(operands));
    }
    --depth_;
    return left;
  }

  Expression prefixed() {
    const Span focus = peek().span;
    if (accept("+")) return operation(sign);
    if (accept("-")) return node(Kind::operation, focus.begin, focus, "Neg", only(operation(sign)));
    if (!accept("not")) return suffixed();
    return node(Kind::operation, focus.begin, focus, "LogicalNot", only(operation(negation)));
  }

  Expression suffixed() {
    const std::size_t begin = peek().span.begin;
    Expression inner = primary();
    while (accept("(") || accept("[") || accept(".")) {
      const Token& opening = last();
      const Span callee = inner.focus;
      Expressions parts = only(std::move(inner));
      if (opening.text == "(") {
        items(parts, ")", &Parser::argument);
        inner = node(Kind::call, begin, callee, {}, std::move(parts));
      } else if (opening.text == "[") {
        items(parts, "]", &Parser::subscript);
        const Span brackets{opening.span.begin, last().span.end};
        inner = node(Kind::index, begin, brackets, {}, std::move(parts));
      } else {
        if (peek().kind != Token::Kind::name) refuse_token("a name");
        const Token& name = take();
        inner = node(Kind::member, begin, name.span, name.text, std::move(parts));
      }
    }
    return inner;
  }

  Expression primary() {
    const Token& first = peek();
    if (first.kind == Token::Kind::name || first.kind == Token::Kind::constant) {
      const Kind kind = take().kind == Token::Kind::name ? Kind::name : Kind::constant;
      Expression leaf = node(kind, first.span.begin, first.span, first.text);
      leaf.constant = first.constant;
      return leaf;
    }
    if (!accept("(") && !accept("[")) refuse_token("a value");
    Expressions parts;
    items(parts, first.text == "(" ? ")" : "]", &Parser::expression);
    // Python's habit of writing a shape as (2, 3) makes a list too.
    const bool is_grouping =
        first.text == "(" && parts.size() == 1 && tokens_[next_ - 2].text != ",";
    if (is_grouping) return std::move(parts[0]);
    return node(Kind::list, first.span.begin, {first.span.begin, last().span.end}, {},
                std::move(parts));
  }

  /// Parses the items after an opening bracket, up to and including `closing`.
  void items(Expressions& parts, std::string_view closing, Expression (Parser::*item)()) {
    const Token& opening = last();
    const auto require_more = [&] {
      if (peek().kind != Token::Kind::end) return;
      refuse(opening.span, fmt::format("this '{}' is never closed", opening.text));
    };
    while (!accept(closing)) {
      require_more();
      parts.push_back((this->*item)());
      require_more();
      if (!accept(",") && !is_at(closing)) refuse_token(fmt::format("',' or '{}'", closing));
    }
  }

  Expression argument() {
    if (peek().kind != Token::Kind::name || peek(1).text != "=") return expression();
    const Token& name = take();
    take();
    return node(Kind::keyword, name.span.begin, name.span, name.text, only(expression()));
  }

  Expression subscript() {
    const Span first = peek().span;
    if (accept("...")) return node(Kind::ellipsis, first.begin, first);
    const auto bound = [&] {
      return is_at(":") || is_at(",") || is_at("]") ? Expression() : expression();
    };
    Expressions bounds = only(is_at(":") ? Expression() : expression());
    if (!accept(":")) return std::move(bounds[0]);
    bounds.push_back(bound());
    bounds.push_back(accept(":") ? bound() : Expression());
    return node(Kind::slice, first.begin, first, {}, std::move(bounds));
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace

Statement parse(std::string_view text, std::size_t start) {
  return Parser(text, start).statement();
}

}  // namespace troupe::cli::shell
