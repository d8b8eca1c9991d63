#pragma once

#include <map>
#include <vector>

#include "devices/ops/operation.hpp"

namespace troupe {

/// An equation, with each ellipsis spelt out as one label for each of its axes.
struct Einsum {
  /// A character of the equation, or a negative number for an axis of the ellipsis.
  using Labels = std::vector<int>;

  std::vector<Labels> inputs;
  Labels output;
  /// An input's axis may be 1 instead, if it belongs to the ellipsis.
  std::map<int, std::int64_t> sizes;

  static Einsum of(const Operation& op);
};

}  // namespace troupe
