#include "devices/ops/support/piecewise.hpp"

namespace troupe {

std::vector<Rearrangement::Copy> piecewise_copies(const AxisPieces& axes) {
  std::vector<Rearrangement::Copy> copies(1);
  for (const std::vector<AxisPiece>& pieces : axes) {
    std::vector<Rearrangement::Copy> longer;
    for (const AxisPiece& piece : pieces) {
      if (piece.inner.size == 0 || piece.outer.size == 0) continue;
      for (Rearrangement::Copy copy : copies) {
        copy.from.offset += piece.from;
        copy.to.offset += piece.to;
        for (const AxisPiece::Loop& loop : {piece.outer, piece.inner}) {
          copy.from.push_back(loop.size, loop.from_stride);
          copy.to.push_back(loop.size, loop.to_stride);
        }
        longer.push_back(copy);
      }
    }
    copies = std::move(longer);
  }
  return copies;
}

}  // namespace troupe
