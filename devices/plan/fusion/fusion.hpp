#pragma once

#include "devices/function_ref.hpp"
#include "devices/ops/schema/operation.hpp"

// Rewrites of a specialised graph. Each keeps its results, up to rounding.
namespace troupe {

class ShapeTrace;

struct LinearFusion {
  /// Whether it takes floats of 16 bits, besides float32.
  bool with_halves = false;
  /// Whether the device's kernels apply a `deferred_scale`. Otherwise the weights are scaled now.
  bool defers_scales = false;
  ShapeTrace* trace = nullptr;
};

/// Folds zero padding, per-channel scales and offsets, a residual sum and an activation into the
/// convolution or matrix product that they surround.
Graph fuse_linear(const Graph& graph, LinearFusion options = {});

/// Whether a device wants a fused node. If not, the nodes that it would replace stay.
using FusionFilter = FunctionRef<bool(const Operation&)>;

// These write the ops of devices/ops/nn/fused.hpp, and go before the other passes.
Graph fuse_attention(Graph graph, FusionFilter accepts);
Graph fuse_gelu(Graph graph, FusionFilter accepts);
/// Only where the scale and the offset are constant.
Graph fuse_layer_norms(Graph graph, FusionFilter accepts);

/// Masks and sums the gradient that enters a MaxPoolGrad, in the place of the one that leaves it.
Graph shrink_pooling_gradients(Graph graph, FusionFilter accepts);

/// It follows `fuse_linear`.
Graph fuse_separable(Graph graph, FusionFilter accepts);

/// Joins connected float32 elementwise ops of one shape into one pass over memory.
Graph fuse_elementwise(const Graph& graph);

}  // namespace troupe
