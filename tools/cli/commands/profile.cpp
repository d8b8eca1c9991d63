#include "commands/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "commands/timing.hpp"
#include "support/json.hpp"

namespace troupe::cli {
namespace {

constexpr std::size_t nodes_shown = 30;
/// A median of more calls is no better, and each takes memory.
constexpr std::size_t max_samples = 1000;

/// What a node, or all nodes of an op, take of one call.
struct Cost {
  std::string op;
  std::string node;
  std::size_t runs = 0;
  double time_us = 0;
};

void sort_by_time(std::vector<Cost>& costs) {
  std::ranges::sort(costs, std::greater(), &Cost::time_us);
}

/// The costs of each node, over many calls.
class Samples {
 public:
  void add_call(const RunMetadata& metadata) {
    std::map<Key, Cost> totals;
    for (const RunMetadata::NodeStats& stats : metadata.node_stats) {
      Cost& total = totals[{stats.op, stats.node}];
      ++total.runs;
      total.time_us += std::chrono::duration<double, std::micro>(stats.duration).count();
    }
    for (const auto& [key, total] : totals) {
      if (samples_[key].size() < max_samples) samples_[key].push_back(total);
    }
  }

  std::vector<Cost> medians() {
    std::vector<Cost> nodes;
    for (auto& [key, costs] : samples_) {
      sort_by_time(costs);
      const Cost& median = costs[costs.size() / 2];
      nodes.push_back({key.first, key.second, median.runs, median.time_us});
    }
    sort_by_time(nodes);
    return nodes;
  }

 private:
  using Key = std::pair<std::string, std::string>;

  std::map<Key, std::vector<Cost>> samples_;
};

std::vector<Cost> sum_by_op(const std::vector<Cost>& nodes) {
  std::vector<Cost> ops;
  for (const Cost& node : nodes) {
    auto op = std::ranges::find(ops, node.op, &Cost::op);
    if (op == ops.end()) op = ops.insert(op, {.op = node.op});
    op->runs += node.runs;
    op->time_us += node.time_us;
  }
  sort_by_time(ops);
  return ops;
}

void print_table(std::string_view title, std::span<const Cost> costs, double call_us) {
  std::cout << fmt::format("\n{:>11} {:>6} {:>6}  {}\n", "us", "share", "runs", title);
  for (const Cost& cost : costs) {
    std::cout << fmt::format("{:11.1f} {:5.1f}% {:6}  {}{}{}\n", cost.time_us,
                             100 * cost.time_us / call_us, cost.runs, cost.op,
                             cost.node.empty() ? "" : " ", cost.node);
  }
}

}  // namespace

void print_profile(ModelCall& call, Timeout duration, bool as_json) {
  Samples samples;
  call.context.collect_metadata(true);
  const Timing timing = measure(
      duration, [&] { call.function(call.inputs); },
      [&] {
        samples.add_call(call.context.metadata());
        call.context.clear_metadata();
      });
  const std::vector<Cost> nodes = samples.medians();
  if (as_json) {
    Json list = Json::array();
    for (const auto& [op, node, runs, time_us] : nodes) {
      list.push_back({{"node", node}, {"op", op}, {"runs", runs}, {"time_us", time_us}});
    }
    std::cout << to_line({{"median_us", timing.median_us}, {"nodes", list}});
    return;
  }
  std::cout << fmt::format("median {:.1f} us while recording, over {} calls\n", timing.median_us,
                           timing.count);
  print_table("op", sum_by_op(nodes), timing.median_us);
  print_table("slowest nodes", std::span(nodes).first(std::min(nodes_shown, nodes.size())),
              timing.median_us);
}

}  // namespace troupe::cli
