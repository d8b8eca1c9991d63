#pragma once

#include <utility>

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// The integers to which a FakeQuant op rounds.
struct QuantLevels {
  float lowest;
  float highest;

  static QuantLevels of(const Operation& op);
};

/// The range of the FakeQuant ops that take it as attributes.
std::pair<float, float> stated_range(const Operation& op);

}  // namespace troupe
