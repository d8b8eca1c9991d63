#pragma once

#include <array>
#include <string>
#include <vector>

#include "devices/core/device.hpp"
#include "devices/ops/math/formula.hpp"
#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cuda {

/// What one generated kernel computes: elementwise ops, casts and selects of any dtypes. Its
/// registers are the inputs, and then one for each step's result.
struct Chain {
  static constexpr std::string_view op = "_Chain";
  /// The most inputs and outputs together.
  static constexpr int max_tensors = 64;

  static constexpr int in_order = -1;
  /// Marks an input whose view is an extra input of the fused node, as `view_tensor` encodes it.
  static constexpr int explicit_view = -2;

  enum class Kind : std::uint8_t { formula, cast, select };

  struct Input {
    DType dtype;
    /// Where the input has the element for each element of the outputs.
    StridedView view;
    /// How a fused node finds `view` at any size: `in_order`, `explicit_view`, or else by appending
    /// this many axes of size 1 to the input's shape, and broadcasting that.
    int added_axes = in_order;
  };

  struct Step {
    Kind kind;
    /// The dtype of the step's result.
    DType dtype;
    std::array<int, 3> operands{};
    Formula formula = Formula::identity;
    float alpha = 0;
  };

  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// The register of each output.
  std::vector<int> results;

  /// Whether `of` accepts the op.
  static bool can_express(const Operation& op);
  static Chain of(const Operation& op);
  Attributes to_attributes() const;

  int registers() const { return static_cast<int>(inputs.size() + steps.size()); }
  DType dtype_of(int register_index) const;
};

Tensor view_tensor(const StridedView& view);

/// Fuses the ops that a chain can express, and lets chains read through slices and tiles.
Graph fuse_chains(const Graph& graph, ShapeTrace* trace);

}  // namespace troupe::cuda
