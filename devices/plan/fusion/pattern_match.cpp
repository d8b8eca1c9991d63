#include "devices/plan/fusion/pattern_match.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "devices/plan/passes/shape_trace.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {

Graph replace_nodes(const Graph& graph, FusionFilter accepts,
                    FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement) {
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const GraphNode& node = graph.nodes[i];
    std::optional<GraphNode> fused =
        produces_floats(node) ? replacement(i, rewriter) : std::nullopt;
    if (fused) {
      fused->name = node.name;
      fused->types = node.types;
      fused->symbols = node.symbols;
    }
    const bool is_wanted = fused && accepts(Operation(*fused, rewriter.target()));
    rewriter.emit(i, is_wanted ? std::move(*fused) : rewriter.translated(i));
  }
  return rewriter.finish();
}

Graph replace_patterns(const Graph& graph, FusionFilter accepts,
                       FunctionRef<std::optional<GraphNode>(int, Rewriter&)> replacement) {
  return replace_nodes(graph, accepts, [&](int index, Rewriter& rewriter) {
    std::optional<GraphNode> fused = replacement(index, rewriter);
    std::set<int> covered;
    const auto is_number = [&](Value value) { return constant_number(graph, value).has_value(); };
    for (std::vector stack{index}; fused && !stack.empty();) {
      const GraphNode& node = graph.nodes[stack.back()];
      stack.pop_back();
      if (node.op == shape_constant_op) add_pinned_symbol(*fused, node.symbols[0]);
      for (const Value input : node.inputs) {
        const bool is_read = std::ranges::count(fused->inputs, rewriter.translate(input)) > 0;
        // A scalar may be both an input and built into the node.
        if ((!is_read || is_number(input)) && covered.insert(input.node).second) {
          stack.push_back(input.node);
        }
      }
    }
    return fused;
  });
}

bool has_op(const Graph& graph, std::string_view op) {
  return std::ranges::find(graph.nodes, op, &GraphNode::op) != graph.nodes.end();
}

bool produces_floats(const GraphNode& node) {
  if (!node.types || node.types->size() != 1) return false;
  const auto& [dtype, shape] = node.types->front();
  return (dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16) &&
         shape.elements() > 0;
}

std::vector<float> constant_floats(const Graph& graph, Value value) {
  const Tensor* constant = graph.known(value);
  if (constant == nullptr || !produces_floats(graph.nodes[value.node])) return {};
  const Tensor wide = rounded(*constant, DType::float32);
  return {wide.values<float>().begin(), wide.values<float>().end()};
}

std::optional<float> constant_number(const Graph& graph, Value value) {
  const Tensor* constant = graph.known(value);
  if (constant == nullptr || constant->shape().elements() != 1) return {};
  const std::vector<float> numbers = constant_floats(graph, value);
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

bool is_sum(const GraphNode& node) {
  return node.op == "AddV2" || node.op == "Add";
}

bool is_quotient(const GraphNode& node) {
  return node.op == "RealDiv" || node.op == "Div";
}

std::optional<Scaled> as_scaled(const Graph& graph, Value value) {
  const GraphNode& node = graph.nodes[value.node];
  if (!produces_floats(node)) return {};
  if (node.op == "Neg") return Scaled{node.inputs[0], -1};
  const int sides = node.op == "Mul" ? 2 : static_cast<int>(is_quotient(node));
  for (int side = 0; side < sides; ++side) {
    const std::optional<float> number = constant_number(graph, node.inputs[1 - side]);
    if (!number || *graph.type(node.inputs[side]) != node.types->front()) continue;
    const float factor = is_quotient(node) ? 1 / *number : *number;
    if (std::isnormal(factor)) return Scaled{node.inputs[side], factor};
  }
  return {};
}

Scaled unscaled(const Graph& graph, Value value) {
  // Without a bound, a long chain of scalings would take quadratic time.
  constexpr int max_factors = 4;
  Scaled result{value};
  for (int i = 0; i < max_factors; ++i) {
    const std::optional<Scaled> inner = as_scaled(graph, result.value);
    if (!inner) break;
    result = {inner->value, result.factor * inner->factor};
  }
  return result;
}

}  // namespace troupe
