#include "runtime/placement.hpp"

#include <algorithm>

#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

bool is_size_like(const TensorType& type) {
  return is_integer(type.dtype) && type.shape.rank() <= 1 &&
         type.shape.elements() <= Shape::max_rank;
}

bool is_bookkeeping(const TensorType& type) {
  return is_size_like(type) || type.shape.rank() == 0;
}

bool belongs_on_host(const Graph& graph, const GraphNode& node, const std::vector<bool>& on_host,
                     const Device& target) {
  if (!node.types) return true;
  // Parameters and constants go wherever they are read. Here they only steer their readers.
  if (node.op == parameter_op) return is_size_like(node.types->front());
  if (node.op == "Const") return is_bookkeeping(node.types->front());
  if (definition_of(node.op).family == Family::view) return on_host[node.inputs[0].node];
  const auto is_host_bookkeeping = [&](Value input) {
    return on_host[input.node] && is_bookkeeping(*graph.type(input));
  };
  return (std::ranges::all_of(node.inputs, is_host_bookkeeping) &&
          std::ranges::all_of(*node.types, is_bookkeeping)) ||
         !target.accepts(Operation(node, graph));
}

}  // namespace

std::vector<bool> place_on_host(const Graph& graph, const Device& target) {
  std::vector<bool> on_host;
  for (const GraphNode& node : graph.nodes) {
    on_host.push_back(belongs_on_host(graph, node, on_host, target));
  }
  return on_host;
}

}  // namespace troupe
