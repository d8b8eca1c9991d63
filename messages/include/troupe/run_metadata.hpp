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
    /// The graph with calls inlined, and variables as parameters.
    Nodes original;
    /// The graph with constants and shapes folded, and duplicates merged.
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
    /// What the two ends of a transfer, or the members of a collective, have in common. Activities
    /// that repeat a key are matched in order.
    std::string key;
    std::uint64_t bytes = 0;
    std::chrono::steady_clock::time_point start;
    std::chrono::nanoseconds duration{};
  };

  std::vector<Graphs> graphs;
  /// All times in `node_stats` and `activities` are on this process's clock, even other nodes'
  /// times.
  std::vector<NodeStats> node_stats;
  std::vector<Activity> activities;
  /// "HOST:PORT" of the nodes that have recorded any of it, by what precedes "/device:" in names.
  std::map<std::string, std::string> addresses;
  /// How many entries were dropped because their list was full.
  std::size_t dropped = 0;
};

}  // namespace troupe
