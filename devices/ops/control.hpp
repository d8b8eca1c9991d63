#pragma once

#include <array>
#include <string_view>

#include "messages/graph.hpp"

namespace troupe {

/// An If or a While. Two of its attributes are its bodies, as graphs once calls have been inlined.
///
/// An If takes a condition and then its bodies' arguments. A While takes the loop's values, which
/// its first body tests and its second advances.
struct Control {
  bool is_loop;
  /// The branches for true and false, or the test and the step.
  std::array<const char*, 2> attributes;

  /// For a node of the family `control`.
  static Control of(const GraphNode& node);

  int first_argument() const { return is_loop ? 0 : 1; }
  const Graph& body(const GraphNode& node, int index) const {
    return *node.attributes.get<GraphPtr>(attributes.at(index));
  }
};

/// TensorFlow's truth: a scalar that is not zero or an empty string, or else any element at all.
bool is_true(const Tensor& condition);

}  // namespace troupe
