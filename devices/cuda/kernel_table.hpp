#pragma once

#include "devices/core/device.hpp"
#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/schema/operation.hpp"

// Which ops the GPU has, and the kernel of each.
namespace troupe::cuda {

/// Whether the op called `op` needs no kernel, or has one for some dtypes.
bool knows_op(std::string_view op);
bool has_kernel(const Operation& op);
/// The stream's GPU must be the current one.
KernelPtr prepare_kernel(const Operation& op, const StreamPtr& stream);
/// Rewrites a specialised graph into the ops that the GPU runs best.
Graph fuse(Graph graph, int gpu, ShapeTrace* trace);

}  // namespace troupe::cuda
