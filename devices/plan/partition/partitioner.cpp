#include "devices/plan/partition/partitioner.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

bool is_replicated(const GraphNode& node) {
  return node.op == "Const" || node.op == shape_constant_op || node.op == parameter_op;
}

Attributes transfer_between(const std::string& source, const std::string& destination,
                            std::string name) {
  return {{"send_device", source},
          {"recv_device", destination},
          {"tensor_name", std::move(name)},
          {"is_cross_task", task_of(source) != task_of(destination)}};
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, const DeviceAssignment& assignment)
      : graph_(&graph), assignment_(&assignment) {}

  std::vector<GraphPartition> run() {
    find_crossings();
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      if (!is_replicated(graph_->nodes[i])) emit(i);
    }
    for (int i = 0; i < std::ssize(graph_->results); ++i) {
      const Value result = graph_->results[i];
      Builder& builder = builder_for(device_of(result.node));
      builder.partition.graph.results.push_back(local_value(builder, result));
      builder.partition.results.push_back(i);
    }
    if (builders_.empty()) builder_for(assignment_->default_device);
    std::vector<GraphPartition> partitions;
    for (Builder& builder : builders_) partitions.push_back(std::move(builder.partition));
    return partitions;
  }

 private:
  struct Builder {
    GraphPartition partition;
    /// From positions in the whole graph to those in the partition.
    std::map<int, int> nodes;
    std::map<Value, Value> received;
  };

  const std::string& device_of(int node) const { return assignment_->devices[node]; }

  Builder& builder_for(const std::string& device) {
    const auto found = std::ranges::find_if(
        builders_, [&](const Builder& builder) { return builder.partition.device == device; });
    if (found != builders_.end()) return *found;
    return builders_.emplace_back(Builder{{device, {.parameters = graph_->parameters}}});
  }

  void find_crossings() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      for (const Value input : graph_->nodes[i].inputs) {
        if (!is_replicated(graph_->nodes[input.node]) && device_of(input.node) != device_of(i)) {
          crossings_[input.node].emplace(input.output, device_of(i));
        }
      }
    }
  }

  Attributes transfer_of(Value value, const std::string& destination) const {
    return transfer_between(device_of(value.node), destination,
                            fmt::format("edge_{}_{}", value.node, value.output));
  }

  void emit(int index) {
    Builder& builder = builder_for(device_of(index));
    Graph& graph = builder.partition.graph;
    GraphNode node = graph_->nodes[index];
    for (Value& input : node.inputs) input = local_value(builder, input);
    const int position = builder.nodes[index] = graph.add(std::move(node)).node;
    for (const auto& [output, destination] : crossings_[index]) {
      graph.add({graph_->nodes[index].name,
                 "_Send",
                 {{position, output}},
                 transfer_of({index, output}, destination),
                 Types()});
    }
  }

  /// Returns `value` as the partition knows it, which copies or receives it on first use.
  Value local_value(Builder& builder, Value value) {
    GraphPartition& partition = builder.partition;
    const GraphNode& source = graph_->nodes[value.node];
    if (is_replicated(source) && !builder.nodes.contains(value.node)) {
      builder.nodes[value.node] = partition.graph.add(source).node;
    }
    if (builder.nodes.contains(value.node)) return {builder.nodes[value.node], value.output};
    const auto [entry, is_new] = builder.received.try_emplace(value);
    if (!is_new) return entry->second;
    GraphNode receive{source.name, "_Recv", {}, transfer_of(value, partition.device)};
    if (const TensorType* type = graph_->type(value)) {
      receive.types = Types{*type};
      receive.symbols = {graph_->symbol(value)};
    }
    entry->second = partition.graph.add(std::move(receive));
    partition.received[entry->second.node] = value;
    return entry->second;
  }

  const Graph* graph_;
  const DeviceAssignment* assignment_;
  std::deque<Builder> builders_;
  /// For each node, its outputs that cross, with their destinations.
  std::map<int, std::set<std::pair<int, std::string>>> crossings_;
};

}  // namespace

std::vector<GraphPartition> partition(const Graph& graph, const DeviceAssignment& assignment) {
  return Partitioner(graph, assignment).run();
}

Attributes cross_task_transfer(std::string_view source_task, std::string_view destination_task,
                               std::string name) {
  return transfer_between(host_of(source_task), host_of(destination_task), std::move(name));
}

}  // namespace troupe
