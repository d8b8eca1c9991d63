#include "runtime/partition.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "messages/fail.hpp"
#include "runtime/placement.hpp"
#include "troupe/rendezvous.hpp"

namespace troupe {
namespace {

bool is_everywhere(const GraphNode& node) {
  return node.op == "Const" || node.op == shape_constant_op || node.op == parameter_op;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Placement& placement, ShapeTrace* trace)
      : graph_(&graph), target_(placement.target), devices_(place(graph, placement, trace)) {}

  std::vector<Piece> run() {
    find_crossings();
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      if (!is_everywhere(graph_->nodes[i])) emit(i);
    }
    for (int i = 0; i < std::ssize(graph_->results); ++i) {
      const Value result = graph_->results[i];
      Side& side = side_on(devices_[result.node]);
      side.piece.graph.results.push_back(obtain(side, result));
      side.piece.results.push_back(i);
    }
    if (sides_.empty()) side_on(target_);
    std::vector<Piece> pieces;
    for (Side& side : sides_) pieces.push_back(std::move(side.piece));
    return pieces;
  }

 private:
  struct Side {
    Piece piece;
    /// From positions in the whole graph to those in the piece.
    std::map<int, int> nodes;
    std::map<Value, Value> received;
  };

  Side& side_on(const DevicePtr& device) {
    const auto found =
        std::ranges::find_if(sides_, [&](const Side& side) { return side.piece.device == device; });
    if (found != sides_.end()) return *found;
    return sides_.emplace_back(Side{{device, {.parameters = graph_->parameters}}});
  }

  void find_crossings() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      for (const Value input : graph_->nodes[i].inputs) {
        if (is_everywhere(graph_->nodes[input.node]) || devices_[input.node] == devices_[i]) {
          continue;
        }
        crossings_[input.node].emplace(input.output, devices_[i]->full_name());
      }
    }
  }

  Attributes key_of(Value value, const std::string& destination) const {
    const Device& source = *devices_[value.node];
    return RendezvousKey{source.full_name(), source.incarnation(), destination,
                         fmt::format("edge_{}_{}", value.node, value.output)}
        .attributes();
  }

  void emit(int index) {
    Side& side = side_on(devices_[index]);
    GraphNode node = graph_->nodes[index];
    for (Value& input : node.inputs) input = obtain(side, input);
    const int position = side.nodes[index] = side.piece.graph.add(std::move(node)).node;
    for (const auto& [output, destination] : crossings_[index]) {
      side.piece.graph.add({graph_->nodes[index].name,
                            "_Send",
                            {{position, output}},
                            key_of({index, output}, destination),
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
      GraphNode receive{source.name, "_Recv", {}, key_of(value, side.piece.device->full_name())};
      if (const TensorType* type = graph_->type(value)) receive.types = Types{*type};
      if (receive.types) receive.symbols = {graph_->symbol(value)};
      entry->second = side.piece.graph.add(std::move(receive));
    }
    return entry->second;
  }

  const Graph* graph_;
  DevicePtr target_;
  /// By node.
  Devices devices_;
  std::deque<Side> sides_;
  /// For each node, its outputs that cross, with their destinations.
  std::map<int, std::set<std::pair<int, std::string>>> crossings_;
};

}  // namespace

std::vector<Piece> split_across_devices(const Graph& graph, const Placement& placement,
                                        ShapeTrace* trace) {
  return Partitioner(graph, placement, trace).run();
}

}  // namespace troupe
