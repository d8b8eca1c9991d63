#include "devices/plan/compile/collective_keys.hpp"

#include <algorithm>

#include "devices/core/device_stream.hpp"
#include "devices/ops/communication/collective.hpp"
#include "devices/ops/communication/collective_inputs.hpp"
#include "devices/plan/compile/schedule.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe {
namespace {

/// The node's group_size and group_key inputs, if it has them.
std::span<const Value> group_inputs_of(const GraphNode& node) {
  constexpr int count = 2;
  const int first = first_key_of(node.op);
  if (std::ssize(node.inputs) < first + count) return {};
  return std::span(node.inputs).subspan(first, count);
}

bool is_single_member_all_reduce(const GraphNode& node, const Graph& graph) {
  if (node.op != "CollectiveReduceV2" || !node.types || !node.device.empty()) return false;
  const Tensor* size = graph.constant(group_inputs_of(node)[0]);
  return size != nullptr && size->values<std::int32_t>()[0] == 1;
}

}  // namespace

std::vector<int> find_group_parameters(const Graph& graph) {
  std::vector<int> parameters;
  std::vector<bool> is_source(graph.nodes.size());
  for (auto i = std::ssize(graph.nodes) - 1; i >= 0; --i) {
    const GraphNode& node = graph.nodes[i];
    std::span<const Value> read;
    if (is_collective(node.op)) {
      read = group_inputs_of(node);
    } else if (is_source[i]) {
      read = node.inputs;
      if (node.op == parameter_op) parameters.push_back(parameter_index(node));
    }
    for (const Value input : read) is_source[input.node] = true;
  }
  return parameters;
}

std::uint64_t constant_id_of_key(const Tensor& value) {
  // The ids of variables' values count up from 1, and never reach this.
  constexpr std::uint64_t first_id = std::uint64_t{1} << 63U;
  if (value.dtype() != DType::int32 || value.shape().rank() > 0 || stream_of(value) != nullptr) {
    return 0;
  }
  return first_id + static_cast<std::uint32_t>(value.values<std::int32_t>()[0]);
}

Graph drop_single_member_all_reduces(Graph graph) {
  const auto is_single_member = [&](const GraphNode& node) {
    return is_single_member_all_reduce(node, graph);
  };
  if (std::ranges::none_of(graph.nodes, is_single_member)) return graph;
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (is_single_member(graph.nodes[i])) {
      rewriter.replace(i, {node.inputs[0]});
    } else {
      rewriter.emit(i, std::move(node));
    }
  }
  return rewriter.finish();
}

void keep_keys_on_host(Schedule& schedule) {
  std::vector<int> others;
  for (const Plan::Instruction& instruction : schedule.instructions) {
    const bool has_keys = instruction.kind == Plan::Instruction::Kind::collective;
    for (int i = 0; i < std::ssize(instruction.inputs); ++i) {
      const int storage = instruction.inputs[i].storage;
      if (has_keys && i >= first_key_of(instruction.node.op)) {
        schedule.storages[storage].stays_on_host = true;
      } else {
        others.push_back(storage);
      }
    }
  }
  for (const Plan::StorageRef& result : schedule.results) others.push_back(result.storage);
  for (const int storage : others) schedule.storages[storage].stays_on_host = false;
}

}  // namespace troupe
