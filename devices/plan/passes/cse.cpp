#include "devices/plan/passes/cse.hpp"

#include <unordered_map>

#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/graph/fingerprint.hpp"

namespace troupe {
namespace {

// Larger constants are weights, which are hardly ever equal. Control flow nodes are skipped too,
// because their bodies hold such weights.
constexpr std::size_t max_compared_bytes = 64;

bool is_worth_comparing(const Graph& graph, int index) {
  const Tensor* constant = graph.constant({index, 0});
  if (constant != nullptr) return constant->byte_size() <= max_compared_bytes;
  const GraphNode& node = graph.nodes[index];
  return definition_of(node.op).family != Family::control && !has_side_effects(node);
}

}  // namespace

Graph eliminate_common_subexpressions(const Graph& graph) {
  Rewriter rewriter(graph);
  std::unordered_map<Fingerprint, int, Fingerprint::Hash> seen;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (is_worth_comparing(graph, i)) {
      Fingerprinter key;
      key.add_node(node);
      if (node.op == shape_constant_op) key.add(node.symbols[0]);
      const auto [entry, is_new] = seen.try_emplace(key.finish(), rewriter.target().nodes.size());
      if (!is_new) {
        rewriter.forward(i, entry->second);
        continue;
      }
    }
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
