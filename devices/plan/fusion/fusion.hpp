#pragma once

#include "devices/ops/schema/operation.hpp"
#include "messages/support/function_ref.hpp"

// The fusion passes over a specialised graph. Each preserves the results, up to rounding.
namespace troupe {

class ShapeTrace;

struct EpilogueFusionOptions {
  /// Whether to fuse float16 and bfloat16 ops as well as float32.
  bool with_halves = false;
  /// Whether the device's kernels apply a `deferred_scale`. Otherwise the weights are scaled now.
  bool defers_scales = false;
  ShapeTrace* trace = nullptr;
};

/// Folds zero padding, per-channel scales and offsets, a residual sum and an activation into the
/// convolution or matmul that they surround.
Graph fuse_epilogues(const Graph& graph, EpilogueFusionOptions options = {});

/// Whether a device wants a fused node. If not, the original nodes stay.
using FusionFilter = FunctionRef<bool(const Operation&)>;

// The next passes emit the ops of devices/ops/nn/fused.hpp. Run them before the other passes, which
// would break up their patterns.
Graph fuse_attention(Graph graph, FusionFilter accepts);
Graph fuse_gelu(Graph graph, FusionFilter accepts);
/// Fuses only layer norms whose scale and offset are constant.
Graph fuse_layer_norms(Graph graph, FusionFilter accepts);

/// Moves ReluGrad and BiasAddGrad from the output of a MaxPoolGrad to its smaller input.
Graph shrink_pooling_gradients(Graph graph, FusionFilter accepts);

/// Fuses a depthwise convolution with its neighbouring convolutions. Run it after `fuse_epilogues`.
Graph fuse_separable(Graph graph, FusionFilter accepts);

/// Joins connected float32 elementwise ops of one shape into one pass over memory.
Graph fuse_elementwise(const Graph& graph);

}  // namespace troupe
