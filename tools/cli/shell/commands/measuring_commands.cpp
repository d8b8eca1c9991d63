#include <fmt/core.h>

#include <algorithm>

#include "shell/language/interpreter.hpp"
#include "shell/terminal/console.hpp"

namespace troupe::cli::shell {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t max_rows = 40;

/// Runs the rest of the line to its end, also in async mode.
Value complete(const Request& request) {
  Jobs& jobs = request.session.jobs;
  const int before = jobs.last_number();
  Value value = execute(request.session, request.rest);
  if (jobs.last_number() > before) jobs.await(jobs.last_number(), request.session.stop.get_token());
  return value;
}

void time(const Request& request) {
  const Clock::time_point start = Clock::now();
  const Value value = complete(request);
  const Timeout taken = Clock::now() - start;
  present(request.session, value);
  print({{"time: " + time_text(taken.count()), Style::cyan}});
}

void print_some(std::vector<Words> rows, const std::string& noun) {
  const std::size_t left_out = rows.size() - std::min(rows.size(), max_rows + 1);
  rows.resize(rows.size() - left_out);
  print_table(rows);
  if (left_out > 0) print({{"and " + counted(left_out, "more " + noun), Style::dim}});
}

void print_graphs(const RunMetadata& metadata) {
  std::vector<Words> rows{{"COMPILED", "NODES", "OPTIMISED", "BY DEVICE"}};
  for (const RunMetadata::Graphs& graphs : metadata.graphs) {
    Words parts;
    for (const auto& [device, nodes] : graphs.partitions) {
      parts.push_back(fmt::format("{} on {}", nodes.size(), short_device(device)));
    }
    rows.push_back({graphs.function, std::to_string(graphs.original.size()),
                    std::to_string(graphs.optimised.size()), joined(parts)});
  }
  if (rows.size() > 1) print_some(rows, "function");
}

void print_kernels(const RunMetadata& metadata) {
  std::vector<Words> rows{{"TIME", "DEVICE", "OP", "NODE"}};
  std::map<std::string, std::pair<Timeout, std::size_t>> by_op;
  Timeout total{};
  for (const auto& [node, op, device, start, duration] : metadata.node_stats) {
    rows.push_back({time_text(Timeout(duration).count()), short_device(device), op, node});
    by_op[op].first += duration;
    ++by_op[op].second;
    total += duration;
  }
  if (rows.size() > 1) print_some(rows, "kernel");
  if (rows.size() > max_rows + 1) {
    std::multimap<Timeout, Words, std::greater<>> sorted;
    for (const auto& [op, sum] : by_op) {
      sorted.emplace(sum.first,
                     Words{time_text(sum.first.count()), std::to_string(sum.second), op});
    }
    rows = {{"TIME", "RUNS", "OP"}};
    for (const auto& [sum, row] : sorted) rows.push_back(row);
    print_some(rows, "op");
  }
  const std::string dropped =
      metadata.dropped > 0 ? fmt::format(", and {} that were not recorded", metadata.dropped) : "";
  print({{fmt::format("{} in {}{}", counted(metadata.node_stats.size(), "kernel"),
                      time_text(total.count()), dropped),
          Style::cyan}});
}

void trace(const Request& request) {
  Context& context = request.session.context;
  // Graphs are recorded only when they are compiled. Clearing the caches would wait for pending
  // jobs.
  if (request.session.jobs.pending().empty()) context.clear_caches();
  context.collect_metadata(true);
  Value value;
  try {
    value = complete(request);
  } catch (...) {
    context.collect_metadata(false);
    throw;
  }
  const RunMetadata metadata = context.metadata();
  context.collect_metadata(false);
  present(request.session, value);
  print_graphs(metadata);
  print_kernels(metadata);
}

}  // namespace

CommandCategory measuring_commands() {
  return {"Measuring",
          {{"time", "STATEMENT", "Run it, and show how long it took", time, 1, Command::any},
           {"trace", "STATEMENT", "Run it, and show what was compiled and each kernel's time",
            trace, 1, Command::any}}};
}

}  // namespace troupe::cli::shell
