#include "runtime/partition.hpp"

#include <array>
#include <map>
#include <numeric>

#include "runtime/placement.hpp"

namespace troupe {
namespace {

bool is_everywhere(const GraphNode& node) {
  return node.op == "Const" || node.op == parameter_op;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const DevicePtr& target, const DevicePtr& host)
      : graph_(&graph),
        on_host_(place_on_host(graph, *target)),
        sides_{{{{target, {.parameters = graph.parameters}}},
                {{host, {.parameters = graph.parameters}}}}} {}

  std::vector<Piece> run() {
    find_crossings();
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      if (!is_everywhere(graph_->nodes[i])) emit(i);
    }
    for (int i = 0; i < std::ssize(graph_->results); ++i) {
      const Value result = graph_->results[i];
      Side& side = side_of(result.node);
      side.piece.graph.results.push_back(obtain(side, result));
      side.piece.results.push_back(i);
    }
    std::vector<Piece> pieces;
    for (Side& side : sides_) {
      if (!side.piece.graph.nodes.empty()) pieces.push_back(std::move(side.piece));
    }
    if (pieces.empty()) pieces.push_back(std::move(sides_[0].piece));
    return pieces;
  }

 private:
  struct Side {
    Piece piece;
    /// From positions in the whole graph to those in the piece.
    std::map<int, int> nodes;
    std::map<Value, Value> received;
  };

  Side& side_of(int node) { return sides_[on_host_[node] ? 1 : 0]; }

  void find_crossings() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      for (const Value input : graph_->nodes[i].inputs) {
        if (is_everywhere(graph_->nodes[input.node]) || on_host_[input.node] == on_host_[i])
          continue;
        keys_.try_emplace(input, std::ssize(keys_));
      }
    }
  }

  void emit(int index) {
    Side& side = side_of(index);
    GraphNode node = graph_->nodes[index];
    for (Value& input : node.inputs) input = obtain(side, input);
    const int position = side.nodes[index] = side.piece.graph.add(std::move(node)).node;
    for (auto crossing = keys_.lower_bound({index, 0});
         crossing != keys_.lower_bound({index + 1, 0}); ++crossing) {
      side.piece.graph.add({graph_->nodes[index].name,
                            "_Send",
                            {{position, crossing->first.output}},
                            {{"key", crossing->second}},
                            Types()});
    }
  }

  /// `value` as `side` knows it, copying or receiving it on first use.
  Value obtain(Side& side, Value value) {
    const GraphNode& source = graph_->nodes[value.node];
    if (is_everywhere(source) && !side.nodes.contains(value.node)) {
      side.nodes[value.node] = side.piece.graph.add(source).node;
    }
    if (side.nodes.contains(value.node)) return {side.nodes[value.node], value.output};
    const auto [entry, is_new] = side.received.try_emplace(value);
    if (is_new) {
      entry->second = side.piece.graph.add(
          {source.name, "_Recv", {}, {{"key", keys_.at(value)}}, Types{*graph_->type(value)}});
    }
    return entry->second;
  }

  const Graph* graph_;
  std::vector<bool> on_host_;
  /// The target's, then the host's.
  std::array<Side, 2> sides_;
  /// The rendezvous key of each value that crosses.
  std::map<Value, std::int64_t> keys_;
};

}  // namespace

std::vector<Piece> split_across_devices(Graph graph, const DevicePtr& target,
                                        const DevicePtr& host) {
  if (target != host) return Partitioner(graph, target, host).run();
  std::vector<int> results(graph.results.size());
  std::iota(results.begin(), results.end(), 0);
  std::vector<Piece> whole;
  whole.push_back({host, std::move(graph), std::move(results)});
  return whole;
}

}  // namespace troupe
