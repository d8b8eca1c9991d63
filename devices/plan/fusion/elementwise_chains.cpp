#include "devices/plan/fusion/elementwise_chains.hpp"

#include <map>

#include "devices/plan/passes/rewriter.hpp"

namespace troupe {
namespace {

// A chain stays open, and is not emitted, until a node outside it reads it. Open chains read only
// nodes that are already emitted, so joining them can never create a cycle.
class ChainJoiner {
 public:
  ChainJoiner(const Graph& graph, const ChainRules& rules)
      : graph_(&graph),
        rules_(rules),
        readers_(count_readers(graph)),
        chain_of_(graph.nodes.size(), none),
        rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) visit(i);
    while (!open_.empty()) close(open_.begin()->first);
    return rewriter_.finish();
  }

 private:
  /// A chain's nodes, in graph order. Its last node identifies it.
  using Chain = std::set<int>;
  static constexpr int none = -1;

  const GraphNode& node(int index) const { return graph_->nodes[index]; }
  const TensorType& type(int index) const { return node(index).types->front(); }

  void visit(int index) {
    const bool fusible = node(index).types && node(index).types->size() == 1 &&
                         rules_.is_fusible(Operation(node(index), *graph_));
    Chain chain{index};
    for (const Value input : node(index).inputs) {
      const int feeding = chain_of_[input.node];
      if (feeding == none || chain.contains(input.node)) continue;
      Chain joined = chain;
      joined.insert(open_[feeding].begin(), open_[feeding].end());
      if (fusible && type(index).shape == type(feeding).shape &&
          rules_.fuse(*graph_, joined, outputs_of(joined))) {
        chain = std::move(joined);
        open_.erase(feeding);
      } else {
        close(feeding);
      }
    }
    if (!fusible) return rewriter_.emit(index, rewriter_.translated(index));
    for (const int member : chain) chain_of_[member] = index;
    open_[index] = std::move(chain);
  }

  /// The members that something outside the chain reads.
  std::vector<int> outputs_of(const Chain& chain) const {
    std::map<int, int> inside_readers;
    for (const int member : chain) {
      for (const Value input : node(member).inputs) ++inside_readers[input.node];
    }
    std::vector<int> outputs;
    for (const int member : chain) {
      if (inside_readers[member] < readers_[member]) outputs.push_back(member);
    }
    return outputs;
  }

  void close(int last) {
    const Chain chain = std::move(open_.extract(last).mapped());
    for (const int member : chain) chain_of_[member] = none;
    if (chain.size() == 1) return rewriter_.emit(last, rewriter_.translated(last));
    const std::vector<int> outputs = outputs_of(chain);
    GraphNode fused = rules_.fuse(*graph_, chain, outputs).value();
    fused.name = node(last).name;
    for (Value& input : fused.inputs) input = rewriter_.translate(input);
    fused.types.emplace();
    for (const int output : outputs) {
      fused.types->push_back(type(output));
      fused.symbols.push_back(graph_->symbol({output, 0}));
    }
    const int position = rewriter_.target().add(std::move(fused)).node;
    for (int i = 0; i < std::ssize(outputs); ++i) rewriter_.replace(outputs[i], {{position, i}});
  }

  const Graph* graph_;
  ChainRules rules_;
  std::vector<int> readers_;
  std::vector<int> chain_of_;
  std::map<int, Chain> open_;
  Rewriter rewriter_;
};

}  // namespace

Graph join_chains(const Graph& graph, const ChainRules& rules) {
  return ChainJoiner(graph, rules).run();
}

}  // namespace troupe
