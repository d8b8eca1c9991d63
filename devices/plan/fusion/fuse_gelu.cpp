#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/fusion/pattern_match.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe {
namespace {

constexpr float root_of_half = std::numbers::sqrt2_v<float> / 2;

/// Exporters write the square root with six digits or more.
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

/// Coefficients, from the constant one up.
using Cubic = std::array<float, 4>;

std::optional<Cubic> cubic_product(const Cubic& a, const Cubic& b) {
  Cubic product{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return {};
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

/// `value` as a polynomial in `x`.
std::optional<Cubic> as_cubic(const Graph& graph, Value value, Value x, int depth = 0) {
  constexpr int max_cubic_depth = 6;
  if (value == x) return Cubic{0, 1};
  if (const auto number = constant_number(graph, value)) return Cubic{*number};
  const GraphNode& node = graph.nodes[value.node];
  if (depth > max_cubic_depth || node.inputs.empty()) return {};
  if (node.inputs[0] == x && node.op == "Square") return Cubic{0, 0, 1};
  if (node.inputs[0] == x && node.op == "Pow" && constant_number(graph, node.inputs[1]) == 3.0F) {
    return Cubic{0, 0, 0, 1};
  }
  if (node.op != "Mul" && !is_sum(node)) return {};
  std::optional<Cubic> a = as_cubic(graph, node.inputs[0], x, depth + 1);
  const std::optional<Cubic> b = a ? as_cubic(graph, node.inputs[1], x, depth + 1) : std::nullopt;
  if (!b) return {};
  if (node.op == "Mul") return cubic_product(*a, *b);
  std::ranges::transform(*a, *b, a->begin(), std::plus());
  return a;
}

/// The node for x × `value` / 2, if `value` is 2 Φ(x): as erfc(-x / √2), as 1 + erf(x / √2), or
/// approximated with tanh.
std::optional<GraphNode> gelu_with(const Graph& graph, Value value, Value x) {
  GraphNode exact{.op = std::string(gelu_op), .inputs = {x}};
  const GraphNode& node = graph.nodes[value.node];
  if (applies(graph, value, "Erfc", -root_of_half, x)) return exact;
  for (int side = 0; is_sum(node) && side < 2; ++side) {
    if (constant_number(graph, node.inputs[side]) != 1.0F) continue;
    if (applies(graph, node.inputs[1 - side], "Erf", root_of_half, x)) return exact;
    const GraphNode& odd = graph.nodes[node.inputs[1 - side].node];
    const auto terms = odd.op == "Tanh" ? as_cubic(graph, odd.inputs[0], x) : std::nullopt;
    if (terms && (*terms)[0] == 0 && (*terms)[2] == 0 && (*terms)[1] > 0 && (*terms)[3] > 0) {
      return GraphNode{.op = std::string(TanhGelu::op),
                       .inputs = {x},
                       .attributes = TanhGelu{(*terms)[1], (*terms)[3]}.to_attributes()};
    }
  }
  return {};
}

/// If `value` is a GELU, returns the fused node, whose input is a value of the old graph.
std::optional<GraphNode> gelu_at(const Graph& graph, Value value) {
  const Scaled whole = unscaled(graph, value);
  const GraphNode& product = graph.nodes[whole.value.node];
  if (product.op != "Mul" || !produces_floats(product)) return {};
  for (int side = 0; side < 2; ++side) {
    const Scaled x = unscaled(graph, product.inputs[side]);
    const Scaled phi = unscaled(graph, product.inputs[1 - side]);
    if (whole.factor * x.factor * phi.factor != 0.5F ||
        *graph.type(x.value) != product.types->front()) {
      continue;
    }
    if (auto fused = gelu_with(graph, phi.value, x.value)) return fused;
  }
  return {};
}

}  // namespace

Graph fuse_gelu(Graph graph, FusionFilter accepts) {
  if (!has_op(graph, "Erf") && !has_op(graph, "Erfc") && !has_op(graph, "Tanh")) return graph;
  return replace_patterns(graph, accepts, [&](int index, Rewriter& rewriter) {
    std::optional<GraphNode> fused = gelu_at(graph, {index, 0});
    if (fused) fused->inputs[0] = rewriter.translate(fused->inputs[0]);
    return fused;
  });
}

}  // namespace troupe
