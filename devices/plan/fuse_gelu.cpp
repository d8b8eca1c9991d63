#include <algorithm>
#include <cmath>
#include <numbers>

#include "devices/ops/fused.hpp"
#include "devices/plan/formulas.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/rewriter.hpp"

namespace troupe {
namespace {

constexpr float root_of_half = std::numbers::sqrt2_v<float> / 2;

/// Exporters write the root with six digits or more.
bool is_near(float value, float wanted) {
  return std::abs(value - wanted) <= 1e-6F;
}

/// Whether `value` is `function`(`factor` × `x`).
bool applies(const Graph& graph, Value value, std::string_view function, float factor, Value x) {
  const GraphNode& node = graph.nodes[value.node];
  if (node.op != function) return false;
  const Scaled argument = unscaled(graph, node.inputs[0]);
  return argument.value == x && is_near(argument.factor, factor);
}

/// Whether `value` is 2 Φ(x), as erfc(-x / √2) or as 1 + erf(x / √2).
bool is_twice_phi(const Graph& graph, Value value, Value x) {
  const GraphNode& node = graph.nodes[value.node];
  if (!is_sum(node)) return applies(graph, value, "Erfc", -root_of_half, x);
  return std::ranges::any_of(std::array{0, 1}, [&](int side) {
    return constant_number(graph, node.inputs[side]) == 1.0F &&
           applies(graph, node.inputs[1 - side], "Erf", root_of_half, x);
  });
}

/// The x of which `value` is the GELU.
std::optional<Value> argument_of(const Graph& graph, Value value) {
  const Scaled whole = unscaled(graph, value);
  const GraphNode& product = graph.nodes[whole.value.node];
  if (product.op != "Mul" || !yields_floats(product)) return {};
  for (int side = 0; side < 2; ++side) {
    const Scaled x = unscaled(graph, product.inputs[side]);
    const Scaled phi = unscaled(graph, product.inputs[1 - side]);
    if (whole.factor * x.factor * phi.factor == 0.5F && is_twice_phi(graph, phi.value, x.value) &&
        *graph.type(x.value) == product.types->front()) {
      return x.value;
    }
  }
  return {};
}

}  // namespace

Graph fuse_gelu(Graph graph, Accepts accepts) {
  if (!has_op(graph, "Erf") && !has_op(graph, "Erfc")) return graph;
  return replace_formulas(graph, accepts, [&](int index, Rewriter& rewriter) {
    const std::optional<Value> x = argument_of(graph, {index, 0});
    return x ? GraphNode{.op = std::string(gelu_op), .inputs = {rewriter.translate(*x)}}
             : std::optional<GraphNode>();
  });
}

}  // namespace troupe
