#pragma once

#include <span>

#include "devices/ops/schema/lowering.hpp"

namespace troupe {

/// A value in a graph. Arithmetic on it adds nodes to that graph.
struct Symbolic {
  Lowering* op;
  Value value;

  Symbolic apply(const char* name) const { return {op, op->emit(name, {value})}; }
  Symbolic apply(const char* name, Symbolic other) const {
    return {op, op->emit(name, {value, other.value})};
  }
  bool flag(const char* name) const { return op->attribute<bool>(name); }

  Symbolic operator+(Symbolic other) const { return apply("AddV2", other); }
  Symbolic operator-(Symbolic other) const { return apply("Sub", other); }
  Symbolic operator*(Symbolic other) const { return apply("Mul", other); }
  Symbolic operator/(Symbolic other) const { return apply("RealDiv", other); }
  Symbolic operator-() const { return apply("Neg"); }
  Symbolic abs() const { return apply("Abs"); }
  Symbolic sign() const { return apply("Sign"); }
  Symbolic square() const { return apply("Square"); }
  Symbolic sqrt() const { return apply("Sqrt"); }
  Symbolic rsqrt() const { return apply("Rsqrt"); }
  Symbolic max(Symbolic other) const { return apply("Maximum", other); }
  Symbolic one_minus() const { return apply("OnesLike") - *this; }
  Symbolic one_plus() const { return apply("OnesLike") + *this; }
  /// Soft thresholding: moves the value towards 0 by `amount`, unless that is negative.
  Symbolic soft_threshold(Symbolic amount) const {
    const Symbolic zero = amount.apply("ZerosLike");
    return sign() * (abs() - amount.max(zero)).max(zero);
  }
  /// The next value of a moving average.
  Symbolic averaged(Symbolic sample, Symbolic decay) const {
    return *this + ((sample - *this) * decay.one_minus());
  }
};

using Terms = std::vector<Symbolic>;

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
