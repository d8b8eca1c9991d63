#include "devices/plan/program.hpp"

#include <algorithm>
#include <numeric>

#include "devices/plan/collective_keys.hpp"
#include "devices/plan/passes.hpp"
#include "devices/plan/recorder.hpp"
#include "devices/plan/specialise.hpp"
#include "devices/plan/unroll_loops.hpp"

namespace troupe {
namespace {

std::vector<Piece> split_by_device(const Graph& graph, const Placement& placement) {
  if (placement.split != nullptr) return placement.split(graph, placement);
  std::vector<int> results(graph.results.size());
  std::iota(results.begin(), results.end(), 0);
  return {{placement.target, graph, results}};
}

}  // namespace

Programs::Programs(std::string name, Graph graph, Placement placement, int stage_depth)
    : name_(std::move(name)),
      graph_(std::move(graph)),
      placement_(std::move(placement)),
      stage_depth_(stage_depth) {}

ProgramPtr Programs::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(programs_, [&](const auto& entry) { return entry.first == key; });
  if (found == programs_.end()) return nullptr;
  programs_.splice(programs_.begin(), programs_, found);
  return found->second;
}

ProgramPtr Programs::find_or_build(Key key, std::span<const Tensor> arguments,
                                   bool collects_graphs) {
  if (ProgramPtr found = find(key)) return found;
  const std::scoped_lock one_at_a_time(building_);
  if (ProgramPtr found = find(key)) return found;
  ProgramPtr program = build(key, arguments, collects_graphs);
  const std::scoped_lock lock(mutex_);

  programs_.emplace_front(std::move(key), program);
  if (programs_.size() > capacity) programs_.pop_back();
  return program;
}

ProgramPtr Programs::build(const Key& key, std::span<const Tensor> arguments,
                           bool collects_graphs) const {
  std::vector<Operand> parameters;
  for (std::size_t i = 0; i < key.size(); ++i) {
    parameters.push_back({key[i].type, key[i].constant_id != 0 ? &arguments[i] : nullptr});
  }
  Device& host = *placement_.devices.front();
  Graph graph = specialise(graph_, parameters, host);
  if (!placement_.target->is_host()) graph = unroll_loops(std::move(graph), parameters, host);
  graph = merge_duplicates(graph);
  if (!placement_.target->is_host()) graph = drop_lone_all_reduces(std::move(graph));
  auto program = std::make_shared<Program>();
  program->results.resize(graph.results.size());
  if (collects_graphs) program->graphs = {name_, list_nodes(graph_), list_nodes(graph)};
  for (const auto& [device, part, results] : split_by_device(graph, placement_)) {
    if (collects_graphs) program->graphs->partitions[device->full_name()] = list_nodes(part);
    for (const int position : results) {
      const TensorType* type = graph.type(graph.results[position]);
      program->results[position] = {device.get(), type != nullptr ? type->dtype : DType::invalid};
    }
    program->parts.push_back({compile(part, device, stage_depth_), results});
  }
  return program;
}

}  // namespace troupe
