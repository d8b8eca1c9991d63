#include <algorithm>

#include "devices/ops/math/matmul.hpp"
#include "devices/ops/nn/fused.hpp"
#include "devices/plan/fusion/pattern_match.hpp"

namespace troupe {
namespace {

/// Nodes of which each is the only reader of the one before.
using Chain = std::vector<int>;

class SeparableFuser {
 public:
  explicit SeparableFuser(const Graph& graph) : graph_(&graph), readers_(count_readers(graph)) {}

  /// The longest chain that ends at `last`. If `with_head`, a convolution must precede the
  /// depthwise one.
  Chain chain_to(int last, bool with_head) const {
    Chain chain{last};
    if (is_layer(last, "Conv2D") && !extend(chain, "DepthwiseConv2dNative")) return {};
    if (!is_layer(chain[0], "DepthwiseConv2dNative")) return {};
    if (with_head && !extend(chain, "Conv2D")) return {};
    return chain.size() > 1 ? chain : Chain();
  }

  GraphNode fused(const Chain& chain, const Rewriter& rewriter) const {
    GraphNode node{.op = std::string(Separable::op)};
    Graph layers;
    const auto take = [&](Value value) {
      node.inputs.push_back(rewriter.translate(value));
      const Value parameter = layers.add_parameter("input");
      layers.nodes.back().types = Types{*graph_->type(value)};
      return parameter;
    };
    Value image = take(graph_->nodes[chain[0]].inputs[0]);
    for (const int index : chain) {
      GraphNode layer = graph_->nodes[index];
      const Epilogue epilogue = Epilogue::of(layer.attributes);
      for (int i = 1; i < std::ssize(layer.inputs); ++i) {
        Value& input = layer.inputs[i];
        input =
            i == epilogue.residual_input() ? take(input) : layers.add(graph_->nodes[input.node]);
      }
      layer.inputs[0] = image;
      image = layers.add(std::move(layer));
    }
    node.attributes = Separable{std::make_shared<const Graph>(std::move(layers))}.to_attributes();
    return node;
  }

 private:
  bool is_layer(int index, std::string_view op) const {
    const GraphNode& node = graph_->nodes[index];
    if (node.op != op || !produces_floats(node)) return false;
    const int weights = Epilogue::of(node.attributes).bias ? 2 : 1;
    return std::ranges::all_of(std::span(node.inputs).subspan(1, weights),
                               [&](Value input) { return graph_->constant(input) != nullptr; });
  }

  bool extend(Chain& chain, std::string_view op) const {
    const int source = graph_->nodes[chain[0]].inputs[0].node;
    const bool fits = readers_[source] == 1 && is_layer(source, op) &&
                      !Epilogue::of(graph_->nodes[source].attributes).residual;
    if (fits) chain.insert(chain.begin(), source);
    return fits;
  }

  const Graph* graph_;
  std::vector<int> readers_;
};

}  // namespace

// A chain may take the last layer of the previous chain, whose remaining layers are already fused.
Graph fuse_separable(Graph graph, FusionFilter accepts) {
  if (!has_op(graph, "DepthwiseConv2dNative")) return graph;
  const SeparableFuser fuser(graph);
  return replace_nodes(graph, accepts,
                       [&](int index, Rewriter& rewriter) -> std::optional<GraphNode> {
                         Chain chain = fuser.chain_to(index, true);
                         if (chain.empty()) chain = fuser.chain_to(index, false);
                         if (chain.empty()) return {};
                         return fuser.fused(chain, rewriter);
                       });
}

}  // namespace troupe
