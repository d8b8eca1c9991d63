#pragma once

#include <cstdint>
#include <vector>

namespace troupe {

struct ScoredBox {
  std::int32_t index;
  float score;
};

/// Non-max suppression: takes the best box, drops or weakens those that overlap it, and repeats.
struct Suppression {
  std::int64_t limit;
  float max_overlap;
  /// Only boxes with a higher score are selected.
  float min_score;
  /// Above zero, an overlap lowers a score by a Gaussian of this variance, and drops no box.
  float softness = 0;
  /// Whether overlaps and scores are rounded to float16 on the way.
  bool in_float16 = false;

  /// An array whose entries for successive boxes are `stride` apart.
  struct Column {
    const float* data;
    std::int64_t stride;
  };

  /// Returns the best box first, and the earlier of two with equal scores. A box is two opposite
  /// corners.
  std::vector<ScoredBox> select(std::int64_t count, Column boxes, Column scores) const;
};

}  // namespace troupe
