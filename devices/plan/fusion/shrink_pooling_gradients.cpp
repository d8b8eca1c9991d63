#include <algorithm>

#include "devices/plan/fusion/pattern_match.hpp"

// MaxPoolGrad routes each element to the position of its window's maximum, and leaves zeros
// elsewhere. So an op that masks or sums its output can work on its input instead, which is
// smaller.
namespace troupe {
namespace {

bool is_channels_last(const GraphNode& node) {
  return node.attributes.get("data_format", std::string("NHWC")) == "NHWC";
}

/// Whether `node` is the gradient of a MaxPool in this graph that pools only over height and width.
bool is_pooling_gradient(const Graph& graph, const GraphNode& node) {
  if (node.op != "MaxPoolGrad" || !node.types || !is_channels_last(node)) return false;
  const GraphNode& pooling = graph.nodes[node.inputs[1].node];
  const auto agree = [&](std::string_view name) {
    return std::ranges::equal(node.attributes.list<std::int64_t>(name),
                              pooling.attributes.list<std::int64_t>(name));
  };
  const auto& padding = node.attributes.get<std::string>("padding");
  return pooling.op == "MaxPool" && pooling.inputs[0] == node.inputs[0] &&
         is_channels_last(pooling) && agree("ksize") && agree("strides") &&
         node.attributes.get<Ints>("ksize").back() == 1 && padding != "EXPLICIT" &&
         padding == pooling.attributes.get<std::string>("padding");
}

}  // namespace

Graph shrink_pooling_gradients(Graph graph, FusionFilter accepts) {
  if (!has_op(graph, "MaxPoolGrad")) return graph;
  const std::vector<int> readers = count_readers(graph);
  return replace_nodes(graph, accepts,
                       [&](int index, Rewriter& rewriter) -> std::optional<GraphNode> {
                         GraphNode reader = rewriter.translated(index);
                         if (reader.op != "ReluGrad" && reader.op != "BiasAddGrad") return {};
                         Graph& target = rewriter.target();
                         GraphNode gradient = target.nodes[reader.inputs[0].node];
                         if (!is_pooling_gradient(target, gradient)) return {};
                         if (reader.op == "BiasAddGrad") {
                           reader.inputs[0] = gradient.inputs[2];
                           return is_channels_last(reader) ? std::optional(reader) : std::nullopt;
                         }
                         if (reader.inputs[1] != gradient.inputs[0] ||
                             readers[graph.nodes[index].inputs[0].node] > 1)
                           return {};
                         gradient.inputs[2] = target.add({reader.name,
                                                          reader.op,
                                                          {gradient.inputs[2], gradient.inputs[1]},
                                                          {},
                                                          Types{*target.type(gradient.inputs[2])},
                                                          {},
                                                          {target.symbol(gradient.inputs[1])}});
                         return gradient;
                       });
}

}  // namespace troupe
