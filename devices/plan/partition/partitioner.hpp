#pragma once

#include <map>

#include "devices/plan/partition/placer.hpp"

namespace troupe {

/// The nodes of a graph that run on one device. It takes all of the whole graph's parameters.
struct GraphPartition {
  /// A full name.
  std::string device;
  Graph graph;
  /// For each of its results, the position among those of the whole.
  std::vector<int> results;
  /// For each "_Recv" node, the value of the whole graph that it receives.
  std::map<int, Value> received;
};

/// Splits a graph between devices, be they in one process or on several tasks. Where a value
/// crosses, one partition gets a "_Send" and the other a "_Recv". Constants and parameters are
/// copied instead. Partitions keep the graph's order and sends never wait, so they cannot deadlock.
std::vector<GraphPartition> partition(const Graph& graph, const DeviceAssignment& assignment);

/// The attributes of the "_Send" and the "_Recv" of the value `name` between two tasks.
Attributes cross_task_transfer(std::string_view source_task, std::string_view destination_task,
                               std::string name);

}  // namespace troupe
