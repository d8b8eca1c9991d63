#include "devices/plan/compile/program_template.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "devices/plan/compile/collective_keys.hpp"
#include "devices/plan/loops/unroll_loops.hpp"
#include "devices/plan/partition/partitioner.hpp"
#include "devices/plan/passes/cse.hpp"
#include "devices/plan/passes/specialise.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

RunMetadata::Nodes list_nodes(const Graph& graph) {
  RunMetadata::Nodes nodes;
  for (const GraphNode& node : graph.nodes) {
    nodes.push_back({node.name, node.op});
    for (const Value input : node.inputs) {
      nodes.back().inputs.push_back(
          fmt::format("{}:{}", graph.nodes[input.node].name, input.output));
    }
  }
  return nodes;
}

std::vector<GraphPartition> split_by_device(const Graph& graph, const Placement& placement,
                                            ShapeTrace* trace) {
  if (!placement.is_pinned) return partition(graph, place_on_devices(graph, placement, trace));
  std::vector<int> results(graph.results.size());
  std::iota(results.begin(), results.end(), 0);
  return {{placement.target->full_name(), graph, results}};
}

}  // namespace

ProgramTemplate::ProgramTemplate(const Source& source, const JitFunction::Key& key,
                                 std::span<const Operand> parameters, bool collects_graphs)
    : host_(source.placement.devices.front()) {
  for (const Operand& each : parameters) {
    first_sizes_.insert(first_sizes_.end(), each.type.shape.begin(), each.type.shape.end());
  }
  std::vector<int> symbols;
  for (int i = 0; i < std::ssize(key); ++i) {
    symbols.push_back(key[i].constant_id != 0 ? no_symbol : trace_.add_parameter(i, parameters[i]));
  }
  ShapeTrace* trace = &trace_;
  Graph graph = specialise(source.graph, parameters, *host_, trace, symbols);
  const bool is_on_host = source.placement.target->is_host();
  if (auto unrolled = is_on_host ? std::nullopt : unroll_loops(graph, parameters, *host_)) {
    graph = std::move(*unrolled);
    trace = nullptr;
  }
  graph = eliminate_common_subexpressions(graph);
  if (!is_on_host) graph = drop_single_member_all_reduces(std::move(graph));
  std::vector<GraphPartition> partitions = split_by_device(graph, source.placement, trace);

  std::optional<RunMetadata::Graphs> graphs;
  if (collects_graphs) graphs = {source.name, list_nodes(source.graph), list_nodes(graph)};
  results_.resize(graph.results.size());
  std::vector<int> wanted;
  for (auto& [name, part, results, received] : partitions) {
    const DevicePtr& device =
        *std::ranges::find(source.placement.devices, name, &Device::full_name);
    if (graphs) graphs->partitions[name] = list_nodes(part);
    for (const int position : results) {
      const TensorType* type = graph.type(graph.results[position]);
      results_[position] = {device.get(), type != nullptr ? type->dtype : DType::invalid};
    }
    bytes_ += parts_.emplace_back(part, device, source.nesting, trace).bytes();
    part_results_.push_back(std::move(results));
    const std::vector<int>& read = parts_.back().plan()->schedule->shape_constant_symbols;
    wanted.insert(wanted.end(), read.begin(), read.end());
  }
  is_resizable_ = trace != nullptr && std::ranges::all_of(parts_, &PlanTemplate::is_resizable);
  trace_.finish(wanted);
  bytes_ += trace_.bytes();
  const std::shared_ptr<Program> first = assemble();
  first->graphs = std::move(graphs);
  first_ = first;
}

int ProgramTemplate::count_equal_sizes(std::span<const Operand> parameters) const {
  int count = 0;
  auto first = first_sizes_.begin();
  for (const Operand& each : parameters) {
    for (const std::int64_t size : each.type.shape) count += size == *first++ ? 1 : 0;
  }
  return count;
}

ProgramPtr ProgramTemplate::resize(std::span<const Operand> parameters) {
  if (!trace_.replay(parameters, *host_)) return nullptr;
  for (PlanTemplate& part : parts_) part.resize(trace_);
  trace_.forget_changes();
  return assemble();
}

std::shared_ptr<Program> ProgramTemplate::assemble() const {
  auto program = std::make_shared<Program>();
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    program->parts.push_back({parts_[i].plan(), part_results_[i]});
  }
  program->results = results_;
  return program;
}

}  // namespace troupe
