#pragma once

#include <limits>
#include <vector>

#include "devices/ops/math/formula.hpp"
#include "devices/ops/schema/host_device.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe {

/// A reduction over any axes, as passes that each shorten one axis. The passes do not depend on
/// the number of threads, and so neither does the rounding.
struct AxisReduction {
  /// Reads [outer, length, inner] and writes [outer, groups(), inner], each group of `group`
  /// entries along the middle axis becoming one.
  struct Pass {
    std::int64_t outer;
    std::int64_t length;
    std::int64_t inner;
    std::int64_t group;

    TROUPE_HOST_DEVICE std::int64_t groups() const {
      return length == 0 ? 1 : (length + group - 1) / group;
    }
    std::int64_t written() const { return outer * groups() * inner; }
  };

  /// Groups are short enough to share a long axis among threads, and to keep sums accurate.
  static constexpr std::int64_t max_group = 1024;

  /// One of add, multiply, maximum, minimum, logical_and and logical_or.
  Formula formula;
  /// Mean and L2Loss divide their sums by this.
  std::optional<std::int64_t> divisor;
  /// There is at least one pass.
  std::vector<Pass> passes;
  Shape result;

  static AxisReduction of(const Operation& op);

  /// The elements that all passes but the last write.
  std::int64_t intermediate_elements() const;
};

/// What reducing no elements gives.
template <class T>
T identity_of(Formula formula) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_arithmetic_v<T>) {
    if (formula == Formula::minimum)
      return Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (formula == Formula::maximum)
      return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  }
  return static_cast<T>(formula == Formula::multiply || formula == Formula::logical_and ? 1 : 0);
}

/// The axis along which ArgMax, ArgMin or a cumulative op runs, as a pass with one group.
AxisReduction::Pass lines_of(const Operation& op);

}  // namespace troupe
