#pragma once

#include "shell/syntax/lexer.hpp"

namespace troupe::cli::shell {

struct Expression {
  /// The comment on each kind says what its `text` and its `parts` hold.
  enum class Kind {
    absent,     // A slice's bound that is left out
    constant,   //
    name,       // The name
    list,       // The items
    tuple,      // The items
    operation,  // The op; its operands
    call,       // What is called, and then the arguments
    keyword,    // An argument's name; its value
    member,     // The member's name; its owner
    index,      // What is indexed, and then the subscripts
    slice,      // Its start, stop and step
    ellipsis,   //
    placed,     // The device; what is placed
  };

  Kind kind = Kind::absent;
  Span span;
  /// The part to blame when it fails, such as its operator.
  Span focus;
  std::string text;
  Constant constant;
  std::vector<Expression> parts;
  int height = 1;
};

struct Statement {
  enum class Kind { show, assign, add, subtract, define };

  Kind kind = Kind::show;
  /// The names to bind. For a definition, the function's and then its parameters'.
  std::vector<Expression> targets;
  Expression value;
};

/// Reads `text` from `start` to its end. Throws a Diagnostic.
Statement parse(std::string_view text, std::size_t start);

}  // namespace troupe::cli::shell
