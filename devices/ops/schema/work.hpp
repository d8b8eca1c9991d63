#pragma once

#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// The cost of one exponential, counted in a matmul's multiply-adds.
inline constexpr double work_of_an_exponential = 24;

/// The cost of an op that takes an exponential of each element of its first input.
inline double exponential_work(const Operation& op) {
  return work_of_an_exponential * static_cast<double>(op.shape(0).elements());
}

}  // namespace troupe
