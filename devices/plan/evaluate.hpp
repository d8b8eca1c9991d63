#pragma once

#include <span>
#include <vector>

#include "devices/device.hpp"

namespace troupe {

/// Runs one node on tensors in host memory, preparing its kernel on the spot. It serves constant
/// folding, and the nodes whose shapes depend on data.
std::vector<Tensor> evaluate(GraphNode node, std::span<const Tensor> inputs, Device& host,
                             int threads = 1);

/// `inputs` as the constant operands of an operation.
std::vector<Operand> operands_of(std::span<const Tensor> inputs);

/// Whether a kernel would have nothing to write.
bool all_empty(const Types& types);

}  // namespace troupe
