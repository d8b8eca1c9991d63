#pragma once

#include <cstdlib>
#include <deque>
#include <map>

#include "tests/support/check.hpp"
#include "tests/support/node_process.hpp"

namespace troupe::test {

/// Node processes that all use the first GPU, and a context that drives them.
struct GpuNodes {
  using Settings = std::map<std::string, std::string>;

  /// NCCL takes them for different hosts, unless their settings say otherwise.
  explicit GpuNodes(std::vector<Settings> settings = std::vector<Settings>(3))
      : nodes(start(std::move(settings))) {
    for (const NodeProcess& node : nodes) {
      tasks.push_back(context.connect(node.address()));
      gpus.push_back(tasks.back() + "/device:GPU:0");
    }
  }

  // NOLINTBEGIN(concurrency-mt-unsafe): the context has yet to start its threads
  static std::deque<NodeProcess> start(std::vector<Settings> all) {
    std::deque<NodeProcess> started;
    for (Settings& settings : all) {
      settings.try_emplace("NCCL_HOSTID", "host " + std::to_string(started.size()));
      settings.try_emplace("NCCL_SOCKET_IFNAME", "lo");
      for (const auto& [name, value] : settings) setenv(name.c_str(), value.c_str(), 1);
      started.emplace_back();
      for (const auto& [name, value] : settings) unsetenv(name.c_str());
    }
    return started;
  }
  // NOLINTEND(concurrency-mt-unsafe)

  static Handles rows() { return {Tensor{1, 2, 3}, Tensor{10, 20, 30}, Tensor{100, 200, 300}}; }

  /// The expected values repeat, if there are fewer.
  static void check(const Handles& results, const std::vector<Tensor>& expected) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      CHECK_SAME(results[i].get(), expected[i % expected.size()]);
    }
  }

  std::deque<NodeProcess> nodes;
  Context context{Environment({.threads = 1}), {.timeout = std::chrono::seconds(120)}};
  std::vector<std::string> tasks;
  std::vector<std::string> gpus;
};

}  // namespace troupe::test
