#pragma once

#include "devices/ops/operation.hpp"

namespace troupe {

/// GatherV2 reads [batches, outer, choices, inner] and writes [batches, outer, picks, inner].
struct Gather {
  std::int64_t batches;
  std::int64_t outer;
  std::int64_t choices;
  std::int64_t picks;
  std::int64_t inner;
  Shape result;

  static Gather of(const Operation& op);
};

}  // namespace troupe
