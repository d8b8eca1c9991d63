#pragma once

#include <vector>

#include "devices/ops/math/formula.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe {

inline constexpr std::string_view fused_elementwise_op = "_Elementwise";

/// What one elementwise op, or a fused chain of them, computes. Its registers are the inputs,
/// broadcast to the outputs' shape, and then one for each step's result.
struct ElementwiseProgram {
  struct Step {
    Formula formula;
    int a = 0;
    int b = 0;
    float alpha = 0;
  };

  /// These bounds on a fused program let its registers stay in the cache.
  static constexpr int max_inputs = 12;
  static constexpr int max_steps = 32;

  int inputs = 0;
  std::vector<Step> steps;
  /// The register of each output.
  std::vector<int> results;

  static ElementwiseProgram of(const Operation& op);
  /// The attributes of a fused node that runs this program.
  Attributes to_attributes() const;
  bool within_bounds() const { return inputs <= max_inputs && std::ssize(steps) <= max_steps; }
};

/// The shape under which an input of an elementwise op, Select or SelectV2 is broadcast.
Shape operand_shape(const Operation& op, int index);

/// The axis of channels of BiasAdd's or BiasAddGrad's first input.
int bias_axis(const Operation& op);

/// Whether an Equal or NotEqual returns a single bool because its inputs do not broadcast.
bool has_incompatible_shapes(const Operation& op);

}  // namespace troupe
