#include <algorithm>
#include <functional>
#include <map>

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/fusion/fusion.hpp"
#include "devices/plan/fusion/pattern_match.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/core/dtypes.hpp"

// Each library writes a layer norm differently. So this pass finds the variance, and then expands
// the nodes after it as a polynomial in x, its mean and its inverse standard deviation.
namespace troupe {
namespace {

/// The polynomial's variables, as bits. A monomial is the union of its variables' bits.
enum Symbol : std::uint8_t { one = 0, x = 1, mean = 2, inverse = 4 };
/// One number, or one for each element of a row.
using Coefficient = std::vector<float>;
using Polynomial = std::map<int, Coefficient>;

/// No known exporter nests the arithmetic more deeply.
constexpr int max_depth = 7;

template <class Combine>
Coefficient combined(const Coefficient& a, const Coefficient& b, Combine combine) {
  Coefficient result(std::max(a.size(), b.size()));
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = combine(a[i % a.size()], b[i % b.size()]);
  }
  return result;
}

void add_term(Polynomial& sum, int symbols, const Coefficient& coefficient) {
  Coefficient& total = sum.try_emplace(symbols, Coefficient{0}).first->second;
  total = combined(total, coefficient, std::plus());
}

/// Returns nothing if a variable would be squared.
std::optional<Polynomial> product_of(const Polynomial& a, const Polynomial& b) {
  Polynomial product;
  for (const auto& [left, left_coefficient] : a) {
    for (const auto& [right, right_coefficient] : b) {
      if ((left & right) != 0) return {};
      add_term(product, left | right,
               combined(left_coefficient, right_coefficient, std::multiplies()));
    }
  }
  return product;
}

/// If `value` is a Mean over the last axis, its input.
std::optional<Value> mean_input(const Graph& graph, Value value) {
  const GraphNode& node = graph.nodes[value.node];
  if (node.op != "Mean" || !produces_floats(node)) return {};
  const Shape& rows = graph.type(node.inputs[0])->shape;
  const bool is_of_rows = rows.rank() > 0 && rows.elements() > 0 &&
                          node.types->front().shape == rows.with(rows.rank() - 1, 1);
  return is_of_rows ? std::optional(node.inputs[0]) : std::nullopt;
}

/// A matched square root of variance + epsilon.
struct Deviation {
  /// The index of the Rsqrt or Sqrt node.
  int root;
  Value rows;
  LayerNorm norm;
};

std::optional<Deviation> match_variance(const Graph& graph, int root, Value variance,
                                        float epsilon) {
  const std::optional<Value> squares = mean_input(graph, variance);
  if (!squares) return {};
  const GraphNode& square = graph.nodes[squares->node];
  const bool is_square = square.op == "Square" ||
                         (square.op == "Mul" && square.inputs[0] == square.inputs[1]) ||
                         (square.op == "Pow" && constant_number(graph, square.inputs[1]) == 2.0F);
  if (!is_square && square.op != "SquaredDifference") return {};
  const GraphNode& difference = is_square ? graph.nodes[square.inputs[0].node] : square;
  const bool centres = (difference.op == "Sub" || !is_square) &&
                       mean_input(graph, difference.inputs[1]) == difference.inputs[0];
  if (centres) return Deviation{root, difference.inputs[0], {epsilon, true}};
  return is_square ? std::optional(Deviation{root, square.inputs[0], {epsilon, false}})
                   : std::nullopt;
}

std::optional<Deviation> match_deviation(const Graph& graph, int root) {
  const GraphNode& node = graph.nodes[root];
  if ((node.op != "Rsqrt" && node.op != "Sqrt") || !produces_floats(node)) return {};
  const GraphNode& sum = graph.nodes[node.inputs[0].node];
  for (int side = 0; is_sum(sum) && side < 2; ++side) {
    const std::optional<float> epsilon = constant_number(graph, sum.inputs[side]);
    if (epsilon) return match_variance(graph, root, sum.inputs[1 - side], *epsilon);
  }
  return {};
}

class PolynomialExpander {
 public:
  PolynomialExpander(const Graph& graph, const Deviation& deviation)
      : graph_(&graph), deviation_(deviation), type_(*graph.type(deviation.rows)) {}

  std::optional<Polynomial> expand(Value value, int depth = 0) const {
    const GraphNode& node = graph_->nodes[value.node];
    if (value == deviation_.rows) return symbol(x);
    if (mean_input(*graph_, value) == deviation_.rows) return symbol(mean);
    if (value.node == deviation_.root) return node.op == "Rsqrt" ? symbol(inverse) : std::nullopt;
    if (depth > max_depth || !produces_floats(node)) return {};
    if (graph_->known(value) != nullptr) return constant(value);
    if (node.op == "Neg") return times(expand(node.inputs[0], depth + 1), minus_one());
    if (node.op == "Reciprocal") return reciprocal(node.inputs[0]);
    if (is_quotient(node))
      return times(expand(node.inputs[0], depth + 1), reciprocal(node.inputs[1]));
    if (node.op != "Mul" && node.op != "Sub" && !is_sum(node)) return {};
    std::optional<Polynomial> left = expand(node.inputs[0], depth + 1);
    std::optional<Polynomial> right = left ? expand(node.inputs[1], depth + 1) : std::nullopt;
    if (node.op == "Mul") return times(left, right);
    if (node.op == "Sub") right = times(right, minus_one());
    if (!left || !right) return {};
    for (const auto& [symbols, coefficient] : *right) add_term(*left, symbols, coefficient);
    return left;
  }

  /// The scale and the offset, if `terms` are those of a layer norm.
  std::optional<std::array<Tensor, 2>> weights(Polynomial terms) const {
    const Coefficient zeros(length());
    for (const int symbols : std::array{+one, x | inverse, mean | inverse}) {
      add_term(terms, symbols, zeros);
    }
    const Coefficient& scale = terms[x | inverse];
    const Coefficient of_mean =
        deviation_.norm.centres ? combined(zeros, scale, std::minus()) : zeros;
    if (terms.size() > 3 || scale == zeros || terms[mean | inverse] != of_mean) return {};
    return std::array{rounded(Tensor::from(scale, {length()}), type_.dtype),
                      rounded(Tensor::from(terms[one], {length()}), type_.dtype)};
  }

 private:
  std::int64_t length() const { return type_.shape[type_.shape.rank() - 1]; }

  static std::optional<Polynomial> symbol(Symbol which) { return Polynomial{{which, {1}}}; }
  static Polynomial minus_one() { return {{one, {-1}}}; }
  static std::optional<Polynomial> times(const std::optional<Polynomial>& a,
                                         const std::optional<Polynomial>& b) {
    return a && b ? product_of(*a, *b) : std::nullopt;
  }

  std::optional<Polynomial> reciprocal(Value value) const {
    const bool is_deviation =
        value.node == deviation_.root && graph_->nodes[value.node].op == "Sqrt";
    return is_deviation ? symbol(inverse) : std::nullopt;
  }

  std::optional<Polynomial> constant(Value value) const {
    const Shape& shape = graph_->type(value)->shape;
    const bool fits = shape.elements() == 1 ||
                      (shape.elements() == length() && shape[shape.rank() - 1] == length());
    if (!fits) return {};
    return Polynomial{{one, constant_floats(*graph_, value)}};
  }

  const Graph* graph_;
  Deviation deviation_;
  TensorType type_;
};

}  // namespace

// Every node that completes a layer norm is replaced by one. Replacements that only feed a later
// one are pruned.
Graph fuse_layer_norms(Graph graph, FusionFilter accepts) {
  if (!has_op(graph, "Mean")) return graph;
  // For each node that is a polynomial in a deviation's variables, that deviation.
  std::map<int, Deviation> deviations;
  return replace_patterns(
      graph, accepts, [&](int index, Rewriter& rewriter) -> std::optional<GraphNode> {
        const GraphNode& node = graph.nodes[index];
        std::optional<Deviation> deviation = match_deviation(graph, index);
        if (deviation) {
          deviations.emplace(index, *deviation);
          return {};
        }
        for (const Value input : node.inputs) {
          const auto known = deviations.find(input.node);
          if (known != deviations.end() && (!deviation || known->second.root > deviation->root)) {
            deviation = known->second;
          }
        }
        if (!deviation) return {};
        const PolynomialExpander expander(graph, *deviation);
        const std::optional<Polynomial> terms = expander.expand({index, 0});
        if (!terms) return {};
        deviations.emplace(index, *deviation);
        const auto weights = expander.weights(*terms);
        if (!weights || node.types->front() != *graph.type(deviation->rows)) return {};
        LayerNorm norm = deviation->norm;
        norm.is_uniform =
            std::ranges::all_of(*terms, [](const auto& term) { return term.second.size() == 1; });
        Graph& target = rewriter.target();
        return GraphNode{.op = std::string(LayerNorm::op),
                         .inputs = {rewriter.translate(deviation->rows),
                                    target.add_constant(node.name, (*weights)[0]),
                                    target.add_constant(node.name, (*weights)[1])},
                         .attributes = norm.to_attributes()};
      });
}

}  // namespace troupe
