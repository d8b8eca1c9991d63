#include "devices/plan/fusion/lower_batch_norms.hpp"

#include <cmath>

#include "devices/ops/nn/normalisation.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

bool is_typed_batch_norm(const GraphNode& node) {
  return node.types && definition_of(node.op).has(Trait::batch_norm);
}

bool can_be_lowered(const Operation& op, const Graph& graph, const BatchNorm& norm,
                    bool with_halves) {
  for (int i = 1; i < op.input_count(); ++i) {
    if (graph.constant(op.node().inputs[i]) == nullptr) return false;
  }
  return !norm.is_training &&
         (op.dtype(0) == DType::float32 || (with_halves && is_half(op.dtype(0)))) &&
         op.shape(0).elements() > 0;
}

bool follows_convolution(const GraphNode& node, const Graph& graph) {
  const GraphNode* source = &graph.nodes[node.inputs[0].node];
  if (source->op == "BiasAdd") source = &graph.nodes[source->inputs[0].node];
  return definition_of(source->op).has(Trait::convolution);
}

/// Returns the values that stand for the outputs of `node`.
std::vector<Value> lower(const GraphNode& node, const BatchNorm& norm, Graph& graph) {
  const auto values = [&](int input) {
    return graph.constant(node.inputs[input])->values<float>();
  };
  std::vector<float> factors;
  std::vector<float> offsets;
  for (std::int64_t c = 0; c < norm.channels; ++c) {
    const float scale = norm.scales ? values(norm.scale)[c] : 1;
    factors.push_back(scale / std::sqrt(values(norm.variance)[c] + norm.epsilon));
    offsets.push_back(values(norm.offset)[c] - (values(norm.mean)[c] * factors.back()));
  }
  const TensorType& type = node.types->front();
  Shape shape{norm.channels};
  for (int i = norm.axis + 1; i < type.shape.rank(); ++i) shape.push_back(1);
  const std::vector symbols{node.symbols.empty() ? no_symbol : node.symbols[0]};
  const auto apply = [&](const char* op, Value x, const std::vector<float>& by_channel) {
    const Value constant =
        graph.add_constant(node.name, rounded(Tensor::from(by_channel, shape), type.dtype));
    return graph.add({node.name, op, {x, constant}, {}, Types{type}, node.device, symbols});
  };
  const Value mean = node.inputs[norm.mean];
  const Value variance = node.inputs[norm.variance];
  const Value y = apply("AddV2", apply("Mul", node.inputs[0], factors), offsets);
  std::vector outputs{y,    mean,     variance,
                      mean, variance, graph.add_constant(node.name, Tensor::scalar(0.0F))};
  outputs.resize(node.types->size());
  return outputs;
}

}  // namespace

std::optional<Graph> lower_batch_norms(const Graph& graph, bool with_halves) {
  if (std::ranges::none_of(graph.nodes, is_typed_batch_norm)) return {};
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (is_typed_batch_norm(node)) {
      const Operation op(node, rewriter.target());
      const bool folds = with_halves && follows_convolution(node, rewriter.target());
      if (const BatchNorm norm = BatchNorm::of(op);
          can_be_lowered(op, rewriter.target(), norm, folds)) {
        rewriter.replace(i, lower(node, norm, rewriter.target()));
        continue;
      }
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
