#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// A batch norm or its gradient. It sees its images as [outer, channels, inner].
struct BatchNorm {
  int axis;
  std::int64_t outer;
  std::int64_t channels;
  std::int64_t inner;
  float epsilon;
  bool is_training;
  /// The weight of this batch in the running statistics.
  float momentum = 1;
  bool scales = true;

  /// The positions of a forward op's inputs.
  int scale = 1;
  int offset = 2;
  int mean = 3;
  int variance = 4;

  static BatchNorm of(const Operation& op);
};

/// LRN divides by (bias + alpha * the sum of squares over nearby channels) ^ beta.
struct LocalResponse {
  std::int64_t radius;
  float bias;
  float alpha;
  float beta;

  static LocalResponse of(const Operation& op);
};

}  // namespace troupe
