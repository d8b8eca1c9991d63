#pragma once

#include <span>

#include "devices/ops/schema/lowering.hpp"

namespace troupe {

/// A value in a graph. Arithmetic on it adds nodes to that graph.
struct Term {
  Lowering* op;
  Value value;

  Term apply(const char* name) const { return {op, op->emit(name, {value})}; }
  Term apply(const char* name, Term other) const {
    return {op, op->emit(name, {value, other.value})};
  }
  bool flag(const char* name) const { return op->attribute<bool>(name); }

  Term operator+(Term other) const { return apply("AddV2", other); }
  Term operator-(Term other) const { return apply("Sub", other); }
  Term operator*(Term other) const { return apply("Mul", other); }
  Term operator/(Term other) const { return apply("RealDiv", other); }
  Term operator-() const { return apply("Neg"); }
  Term abs() const { return apply("Abs"); }
  Term sign() const { return apply("Sign"); }
  Term square() const { return apply("Square"); }
  Term sqrt() const { return apply("Sqrt"); }
  Term rsqrt() const { return apply("Rsqrt"); }
  Term max(Term other) const { return apply("Maximum", other); }
  Term one_minus() const { return apply("OnesLike") - *this; }
  Term one_plus() const { return apply("OnesLike") + *this; }
  /// Soft thresholding: moves the value towards 0 by `amount`, unless that is negative.
  Term soft_threshold(Term amount) const {
    const Term zero = amount.apply("ZerosLike");
    return sign() * (abs() - amount.max(zero)).max(zero);
  }
  /// The next value of a moving average.
  Term averaged(Term sample, Term decay) const {
    return *this + ((sample - *this) * decay.one_minus());
  }
};

using Terms = std::vector<Term>;

enum class Forms : std::uint8_t { dense, dense_and_sparse };

struct Optimizer {
  std::string_view name;
  /// The names of the inputs, with spaces between them.
  std::string_view inputs;
  /// A character for each input: 'v' for a variable, 'g' for the gradient, 'i' for an int64 scalar
  /// and 's' for any other scalar. A scalar has '>' instead if it must be positive, '+' if it must
  /// not be negative, and '-' if it must not be positive.
  std::string_view roles;
  void (*rule)(Terms&);
  Forms forms;
  /// The declaration of its own attribute, if it has one.
  std::string_view attribute;

  int variables() const { return static_cast<int>(roles.find_first_not_of('v')); }
};

std::span<const Optimizer> optimizers();

}  // namespace troupe
