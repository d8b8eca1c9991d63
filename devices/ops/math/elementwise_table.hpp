#pragma once

#include <span>
#include <string_view>

#include "devices/ops/math/formula.hpp"

namespace troupe {

/// How many inputs an elementwise op takes, and how their shapes must agree.
enum class Operands : std::uint8_t {
  one,
  two_broadcast,
  two_alike,
  /// Their shapes may differ.
  two_equally_long,
  many_alike,
  /// A tensor, and a vector with an entry for each of its channels.
  bias,
  /// A tensor and two bounds, each a scalar or of its shape.
  bounded,
};

struct ElementwiseOp {
  std::string_view op;
  Formula formula;
  /// See number_kinds.hpp.
  unsigned kinds;
  Operands operands = Operands::one;
  std::string_view attribute;
};

std::span<const ElementwiseOp> elementwise_table();

}  // namespace troupe
