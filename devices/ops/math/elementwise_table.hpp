#pragma once

#include <span>
#include <string_view>

#include "devices/ops/math/formula.hpp"

namespace troupe {

/// How the shapes of an elementwise op's inputs must agree.
enum class ShapeConstraint : std::uint8_t {
  equal,
  broadcast,
  /// They have the same number of elements.
  equal_size,
  /// A tensor, and a vector with an entry for each of its channels.
  bias,
  /// A tensor and two bounds, each a scalar or of its shape.
  bounds,
};

struct ElementwiseOp {
  struct Signature {
    /// The part of the schema that lists the inputs and outputs.
    std::string_view arguments;
    ShapeConstraint shapes = ShapeConstraint::equal;
  };

  std::string_view op;
  Formula formula;
  Signature signature;
  /// The part of the schema that declares the attributes.
  std::string_view attributes;
};

std::span<const ElementwiseOp> elementwise_table();

}  // namespace troupe
