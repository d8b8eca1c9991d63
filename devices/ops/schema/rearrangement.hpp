#pragma once

#include <vector>

#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe {

/// An op that only moves elements, described as strided copies. Each device then needs one kernel
/// for all such ops, and that kernel knows element sizes but no dtypes.
struct Rearrangement {
  struct Copy {
    StridedView from;
    StridedView to;
    int input = 0;
    int output = 0;
  };

  Types outputs;
  /// Later copies overwrite earlier ones.
  std::vector<Copy> copies;
  /// Whether the outputs must be zeroed first, because the copies leave gaps.
  bool zeroed = false;

  /// One output of `type`, filled from `input` in the order of `view`.
  static Rearrangement reading(int input, const StridedView& view, const TensorType& type) {
    return {{type}, {{.from = view, .to = whole(type.shape), .input = input}}};
  }
};

}  // namespace troupe
