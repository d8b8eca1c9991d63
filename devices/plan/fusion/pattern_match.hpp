#pragma once

#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/passes/rewriter.hpp"

// What passes that recognise formulas ask of a specialised graph.
namespace troupe {

/// Offers each node for which `yields_floats` holds to `replacement`. That gets its index, and may
/// answer with an op, its attributes and its inputs in the rewriter's graph.
Graph replace_nodes(const Graph& graph, FusionFilter accepts,
                    FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement);

/// The same where the new node reads old values, and computes all that lies between those and the
/// old node. It pins the shape constants there.
Graph replace_formulas(const Graph& graph, FusionFilter accepts,
                       FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement);

bool has_op(const Graph& graph, std::string_view op);

/// Whether its one output is known to be a non-empty tensor of floating-point numbers of 32 bits or
/// fewer, which fused kernels compute in float32.
bool yields_floats(const GraphNode& node);

/// The elements of a constant, or a shape constant, for which `yields_floats` holds, or else none.
std::vector<float> constant_floats(const Graph& graph, Value value);
/// The same for a constant of one element.
std::optional<float> constant_number(const Graph& graph, Value value);

bool is_sum(const GraphNode& node);
bool is_quotient(const GraphNode& node);

/// A value as a number times another value of the same type.
struct Scaled {
  Value value;
  float factor = 1;
};

/// Absent unless `value` is a negation, or a product or a quotient with a constant number.
std::optional<Scaled> as_scaled(const Graph& graph, Value value);
/// Takes that apart for as long as it can.
Scaled unscaled(const Graph& graph, Value value);

}  // namespace troupe
