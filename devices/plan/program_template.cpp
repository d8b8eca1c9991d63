#include "devices/plan/program_template.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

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

/// As if it had been specialised without a trace.
Graph without_symbols(Graph graph) {
  for (GraphNode& node : graph.nodes) {
    node.symbols.clear();
    if (node.op == shape_constant_op) node.op = "Const";
  }
  return graph;
}

}  // namespace

ProgramTemplate::ProgramTemplate(const Source& source, const Programs::Key& key,
                                 std::span<const Operand> parameters, bool collects_graphs)
    : host_(source.placement.devices.front()) {
  for (const Operand& each : parameters) {
    first_sizes_.insert(first_sizes_.end(), each.type.shape.begin(), each.type.shape.end());
  }
  // An accelerator's passes and placement build sizes into its nodes.
  const bool is_on_host = source.placement.target->is_host();
  ShapeTrace* trace = is_on_host ? &trace_ : nullptr;
  std::vector<int> symbols;
  for (int i = 0; is_on_host && i < std::ssize(key); ++i) {
    symbols.push_back(key[i].constant_id != 0 ? no_symbol : trace_.add_parameter(i, parameters[i]));
  }
  Graph graph = specialise(source.graph, parameters, *host_, trace, symbols);
  if (!is_on_host) graph = unroll_loops(std::move(graph), parameters, *host_);
  graph = merge_duplicates(graph);
  if (!is_on_host) graph = drop_lone_all_reduces(std::move(graph));
  std::vector<Piece> pieces = split_by_device(graph, source.placement);
  if (!std::ranges::all_of(pieces, &Device::is_host, &Piece::device)) trace = nullptr;

  std::optional<RunMetadata::Graphs> graphs;
  if (collects_graphs) graphs = {source.name, list_nodes(source.graph), list_nodes(graph)};
  results_.resize(graph.results.size());
  for (auto& [device, part, results] : pieces) {
    if (graphs) graphs->partitions[device->full_name()] = list_nodes(part);
    for (const int position : results) {
      const TensorType* type = graph.type(graph.results[position]);
      results_[position] = {device.get(), type != nullptr ? type->dtype : DType::invalid};
    }
    if (trace == nullptr) part = without_symbols(std::move(part));
    bytes_ += parts_.emplace_back(part, device, source.nesting, trace).bytes();
    part_results_.push_back(std::move(results));
  }
  is_resizable_ = trace != nullptr && std::ranges::all_of(parts_, &PlanTemplate::is_resizable);
  bindings_ = trace_.recorded();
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
  std::optional<ShapeTrace::Bindings> bindings = trace_.replay(parameters, bindings_, *host_);
  if (!bindings) return nullptr;
  std::vector changed(bindings_.size(), true);
  if (std::exchange(is_consistent_, false)) {
    for (std::size_t i = 0; i < changed.size(); ++i) changed[i] = bindings_[i] != (*bindings)[i];
  }
  for (PlanTemplate& part : parts_) part.resize(*bindings, changed);
  bindings_ = std::move(*bindings);
  is_consistent_ = true;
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
