#pragma once

#include "devices/function_ref.hpp"
#include "devices/ops/operation.hpp"

// Rewrites of a specialised graph. Each keeps its results, up to rounding.
namespace troupe {

class Device;
class ShapeTrace;

/// Computes equal expressions once. Optimizers repeat their step-size arithmetic per variable.
Graph merge_duplicates(const Graph& graph);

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
using Accepts = FunctionRef<bool(const Operation&)>;

// These write the ops of devices/ops/fused.hpp, and go before the other passes.
Graph fuse_attention(Graph graph, Accepts accepts);
Graph fuse_gelu(Graph graph, Accepts accepts);
/// Only where the scale and the offset are constant.
Graph fuse_layer_norms(Graph graph, Accepts accepts);

/// Masks and sums the gradient that enters a MaxPoolGrad, in the place of the one that leaves it.
Graph shrink_pooling_gradients(Graph graph, Accepts accepts);

/// It follows `fuse_linear`.
Graph fuse_separable(Graph graph, Accepts accepts);

/// Where a loop reads a list that was made of a tensor, has it index the tensor, so that its step
/// has known shapes. The products of those rows with constant weights become one, before the loop.
Graph index_sequences(Graph graph);

/// Makes one kernel of each While whose number of steps and whose shapes are known, and specialises
/// what follows it. It follows `index_sequences`.
Graph scan_loops(Graph graph, Device& host, ShapeTrace* trace);

/// Lets two small scans run at once, as a bidirectional layer's can.
Graph pair_scans(Graph graph, int threads, ShapeTrace* trace);

/// Joins connected float32 elementwise ops of one shape into one pass over memory.
Graph fuse_elementwise(const Graph& graph);

}  // namespace troupe
