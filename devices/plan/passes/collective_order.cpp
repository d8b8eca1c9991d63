#include "devices/plan/passes/collective_order.hpp"

#include <algorithm>

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"

namespace troupe {
namespace {

/// Whether the node is a transfer between partitions of one function, whose collectives may depend
/// on each other.
bool is_internal_transfer(const GraphNode& node) {
  return node.op == "_Send" || node.op == "_Recv";
}

class CollectiveHoister {
 public:
  explicit CollectiveHoister(const Graph& graph) : graph_(&graph), is_placed_(graph.nodes.size()) {}

  /// The old positions of the nodes, in their new order.
  std::vector<int> run() {
    const int count = static_cast<int>(graph_->nodes.size());
    for (int i = 0; i < count; ++i) {
      const GraphNode& node = graph_->nodes[i];
      if (may_start_early(node)) {
        if (!keys_.add(node, *graph_)) {
          place_up_to(i);
          keys_.add(node, *graph_);
        }
        early_.push_back(i);
      } else if (node.op == "_Send") {
        early_.push_back(i);
      } else if (is_collective(node.op) || is_fence(node)) {
        place_up_to(i + 1);
      }
    }
    place_up_to(count);
    return std::move(order_);
  }

 private:
  void place_up_to(int end) {
    std::ranges::sort(early_, {}, [this](int i) {
      const std::vector<Value>& inputs = graph_->nodes[i].inputs;
      return std::pair(inputs.empty() ? i : inputs[0].node, i);
    });
    for (const int node : early_) place_with_sources(node);
    for (; placed_below_ < end; ++placed_below_) place_with_sources(placed_below_);
    early_.clear();
    keys_ = {};
  }

  void place_with_sources(int root) {
    const std::ptrdiff_t first = std::ssize(order_);
    for (std::vector stack{root}; !stack.empty();) {
      const int node = stack.back();
      stack.pop_back();
      if (is_placed_[node]) continue;
      is_placed_[node] = true;
      order_.push_back(node);
      for (const Value input : graph_->nodes[node].inputs) stack.push_back(input.node);
    }
    std::sort(order_.begin() + first, order_.end());
  }

  const Graph* graph_;
  std::vector<bool> is_placed_;
  int placed_below_ = 0;
  std::vector<int> order_;
  /// The all-reduces and sends since the last fence, and the keys of those all-reduces.
  std::vector<int> early_;
  DistinctKeys keys_;
};

}  // namespace

bool DistinctKeys::add(const GraphNode& collective, const Graph& graph) {
  if (is_closed_ || offsets_.size() == capacity) return false;
  const std::optional<SymbolicKey> key = instance_key_of(collective, graph);
  if (!key) return is_closed_ = offsets_.empty();
  if (offsets_.empty()) base_ = key->base;
  return base_ == key->base && offsets_.insert(key->offset).second;
}

bool is_fence(const GraphNode& node) {
  return !is_collective(node.op) && !is_internal_transfer(node) &&
         (has_side_effects(node) ||
          (definition_of(node.op).family == Family::control && node.op != dynamic_region_op));
}

Graph hoist_collectives(Graph graph) {
  if (std::ranges::none_of(graph.nodes, may_start_early)) return graph;
  std::vector<int> positions(graph.nodes.size());
  std::vector<GraphNode> nodes;
  for (const int old : CollectiveHoister(graph).run()) {
    positions[old] = static_cast<int>(nodes.size());
    for (Value& input : nodes.emplace_back(std::move(graph.nodes[old])).inputs) {
      input.node = positions[input.node];
    }
  }
  for (Value& result : graph.results) result.node = positions[result.node];
  graph.nodes = std::move(nodes);
  return graph;
}

}  // namespace troupe
