#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// In multiply-adds of a matrix product.
inline constexpr double work_of_an_exponential = 24;

/// For an op that takes one for each element of its first input.
inline double exponential_work(const Operation& op) {
  return work_of_an_exponential * static_cast<double>(op.shape(0).elements());
}

}  // namespace troupe
