#pragma once

#include <span>
#include <string>

#include "devices/ops/formula.hpp"
#include "messages/graph.hpp"

namespace troupe {

/// One member's share of a CollectiveReduceV2.
struct AllReduce {
  Tensor value;
  int group_size = 1;
  int group_key = 0;
  int instance_key = 0;
  /// One of add, multiply, maximum and minimum.
  Formula merge = Formula::add;
  /// Whether the result is divided by the group's size.
  bool averaged = false;
  /// A deadline of its own, if positive.
  float timeout_seconds = 0;

  /// From the node's attributes and its inputs, which are in host memory.
  static AllReduce of(const Attributes& attributes, std::span<const Tensor> inputs);
};

/// Everything that members must agree on, as in "all-reduce (Add, Div) of float32[10]".
std::string describe(const AllReduce& request);

}  // namespace troupe
