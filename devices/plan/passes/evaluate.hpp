#pragma once

#include <span>
#include <vector>

#include "devices/core/device.hpp"
#include "devices/core/step_state.hpp"

namespace troupe {

struct Evaluation {
  std::vector<Tensor> outputs;
  /// The cost, in the units of `estimate_work`.
  double work = 0;
};

/// Runs one node on tensors in host memory, preparing its kernel on the spot. It serves constant
/// folding, and the nodes whose shapes depend on data.
Evaluation evaluate(const GraphNode& untyped, std::span<const Tensor> inputs, Device& host,
                    StepState& step, int threads = 1);

/// Evaluates an operation whose output types are set, and whose inputs are all constant.
Evaluation evaluate(const Operation& operation, Device& host, StepState& step, int threads = 1);

/// The outputs of an operation whose rule is a ValueRule.
std::vector<Tensor> apply_value_rule(const Operation& operation);

/// `inputs` as the constant operands of an operation.
std::vector<Operand> operands_of(std::span<const Tensor> inputs);

/// False if all of the operation's outputs are empty and it has no side effects.
bool needs_kernel(const Operation& operation);

}  // namespace troupe
