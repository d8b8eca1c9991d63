#pragma once

#include "devices/ops/schema/rearrangement.hpp"

namespace troupe {

/// What is added to, or cut from, the two ends of an axis.
struct AxisPadding {
  std::int64_t before;
  std::int64_t after;
};

/// Reads an input of shape [axes, 2].
std::vector<AxisPadding> paddings_of(const Operation& op, int input, int axes);

/// How MirrorPad, with the paddings and mode of `op`, pads a first input of shape `inner`.
Rearrangement mirrored(const Operation& op, const Shape& inner);

}  // namespace troupe
