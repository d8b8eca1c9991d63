#pragma once

#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/passes/rewriter.hpp"

// Helpers for the passes that match patterns in a specialised graph.
namespace troupe {

/// Calls `replacement` with the index of each node for which `produces_floats` holds. It may return
/// a node with an op, attributes and inputs in the rewriter's graph, which then replaces the
/// original.
Graph replace_nodes(const Graph& graph, FusionFilter accepts,
                    FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement);

/// Like `replace_nodes`, for a new node that computes the whole subgraph between its inputs and the
/// original. The shape constants in that subgraph are pinned.
Graph replace_patterns(const Graph& graph, FusionFilter accepts,
                       FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement);

bool has_op(const Graph& graph, std::string_view op);

/// Whether the node's one output is a non-empty tensor of float32, float16 or bfloat16, all of
/// which fused kernels compute in float32.
bool produces_floats(const GraphNode& node);

/// The elements of a floating-point constant or shape constant. It is empty for any other value.
std::vector<float> constant_floats(const Graph& graph, Value value);
/// The value of a floating-point constant with one element.
std::optional<float> constant_number(const Graph& graph, Value value);

bool is_sum(const GraphNode& node);
bool is_quotient(const GraphNode& node);

/// A value as a number times another value of the same type.
struct Scaled {
  Value value;
  float factor = 1;
};

/// Returns nothing unless `value` is a negation, or a multiplication or division by a constant.
std::optional<Scaled> as_scaled(const Graph& graph, Value value);
/// Applies `as_scaled` repeatedly, and multiplies the factors.
Scaled unscaled(const Graph& graph, Value value);

}  // namespace troupe
