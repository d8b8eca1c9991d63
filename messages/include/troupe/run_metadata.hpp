#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace troupe {

/// What a context has recorded while it was collecting.
struct RunMetadata {
  struct Node {
    std::string name;
    std::string op;
    /// As "name:output".
    std::vector<std::string> inputs;
  };
  using Nodes = std::vector<Node>;

  /// One function, as it was instantiated for one set of inputs.
  struct Graphs {
    std::string function;
    /// With calls inlined, and variables as parameters.
    Nodes original;
    /// With constants and shapes folded, and duplicates merged.
    Nodes optimised;
    /// By the full name of each device.
    std::map<std::string, Nodes> partitions;
  };

  /// One run of one kernel. A fused kernel has the name of one of its nodes.
  struct NodeStats {
    std::string node;
    std::string op;
    std::string device;
    std::chrono::steady_clock::time_point start;
    std::chrono::nanoseconds duration{};
  };

  /// What a device takes part in, besides kernels.
  struct Activity {
    enum class Kind : std::uint8_t { call, send, receive, collective };

    Kind kind = Kind::call;
    std::string name;
    std::string device;
    /// What the two ends of a transfer, or the members of a collective, have in common. It may come
    /// again, and then counts in order.
    std::string key;
    std::uint64_t bytes = 0;
    std::chrono::steady_clock::time_point start;
    std::chrono::nanoseconds duration{};
  };

  std::vector<Graphs> graphs;
  /// The times in these two are on this process's clock, also those of other nodes.
  std::vector<NodeStats> node_stats;
  std::vector<Activity> activities;
  /// "HOST:PORT" of the nodes that have recorded any of it, by what precedes "/device:" in names.
  std::map<std::string, std::string> addresses;
  /// The entries that did not fit their list's bound.
  std::size_t dropped = 0;
};

}  // namespace troupe
