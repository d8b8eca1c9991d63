#pragma once

#include "devices/ops/schema/rearrangement.hpp"

namespace troupe {

/// A part of one axis that moves as a whole. Offsets and strides count elements.
struct AxisPiece {
  struct Loop {
    std::int64_t size = 1;
    std::int64_t from_stride = 0;
    std::int64_t to_stride = 0;
  };

  std::int64_t from = 0;
  std::int64_t to = 0;
  Loop inner;
  /// A second loop, for a piece that is folded into two axes on one side.
  Loop outer;
};

/// For each axis, its pieces.
using AxisPieces = std::vector<std::vector<AxisPiece>>;

/// One copy for each way to choose a piece of every axis.
std::vector<Rearrangement::Copy> piecewise_copies(const AxisPieces& axes);

}  // namespace troupe
