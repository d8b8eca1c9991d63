#include "actors/eager/task_partitions.hpp"

#include "devices/ops/communication/transfer.hpp"
#include "devices/plan/partition/partitioner.hpp"
#include "devices/plan/passes/functionalize.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

void prepare_type_inference(Graph graph, const std::vector<Value>& crossing,
                            std::span<const HandleDataPtr> inputs, TaskPartitions& split) {
  graph.results = crossing;
  std::map<int, GraphNode> handles;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i]->is_variable()) {
      handles[i] = variable_handle(CachedKernel::variable_name(i));
    } else {
      split.typed_inputs.push_back(i);
    }
  }
  FunctionalGraph functional = functionalize(bind_variables(graph, handles));
  if (!functional.variables.returned.empty()) return;
  for (const std::string& name : functional.variables.reads) {
    split.typed_inputs.push_back(static_cast<int>(CachedKernel::variable_input(name)));
  }
  std::vector<Value>& results = functional.graph.results;
  results.erase(results.begin(), results.begin() + std::ssize(functional.variables.writes));
  split.types = std::make_unique<ResultTypes>(prune(std::move(functional.graph)));
}

/// Gives a partition only the parameters that it reads, and a type hint for each of its receives.
/// `inputs` gets their positions among the whole function's parameters and the hints.
Graph as_function(const GraphPartition& partition, const std::vector<Value>& crossing,
                  std::vector<int>& inputs) {
  const Graph& graph = partition.graph;
  Rewriter rewriter(graph);
  rewriter.target().parameters = 0;
  const auto add_input = [&](std::ptrdiff_t position, const std::string& name) {
    inputs.push_back(static_cast<int>(position));
    return rewriter.target().add_parameter(name);
  };
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (node.op == parameter_op) {
      rewriter.replace(i, {add_input(parameter_index(node), node.name)});
      continue;
    }
    if (const auto received = partition.received.find(i); received != partition.received.end()) {
      const auto hint = std::ranges::lower_bound(crossing, received->second) - crossing.begin();
      node.inputs = {add_input(graph.parameters + hint, "type")};
    }
    node.device = without_task(node.device);
    node.types.reset();
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

TaskPartitions split_between_tasks(const EagerOperation& call, const std::string& default_task,
                                   const std::weak_ptr<KernelCache>& kernels) {
  std::map<int, std::string> variable_tasks;
  for (int i = 0; i < std::ssize(call.inputs); ++i) {
    if (call.inputs[i]->is_variable()) variable_tasks[i] = call.inputs[i]->task();
  }
  Graph graph = prune(call.function->graph);
  const DeviceAssignment assignment = place_on_tasks(graph, default_task, variable_tasks);
  const std::vector<GraphPartition> partitions = partition(graph, assignment);
  TaskPartitions split;
  std::set<Value> crossing_set;
  for (const GraphPartition& each : partitions) {
    for (const auto& [node, value] : each.received) {
      crossing_set.insert(value);
      split.transfers.emplace(task_of(assignment.devices[value.node]), task_of(each.device));
    }
  }
  const std::vector crossing(crossing_set.begin(), crossing_set.end());
  split.crossing_values = crossing.size();
  // Without types the partitions still run, and one with a fault reports that itself.
  if (!crossing.empty())
    catch_status([&] { prepare_type_inference(graph, crossing, call.inputs, split); });
  for (const GraphPartition& each : partitions) {
    std::vector<int> inputs;
    auto function = std::make_shared<const FunctionDef>(call.function->name,
                                                        as_function(each, crossing, inputs),
                                                        std::vector<HandleDataPtr>(), kernels);
    split.partitions.push_back(
        {task_of(each.device), std::move(function), std::move(inputs), each.results});
  }
  return split;
}

}  // namespace

std::shared_ptr<const TaskPartitions> TaskPartitions::of(
    const EagerOperation& call, const std::string& default_task,
    const std::weak_ptr<KernelCache>& kernels) {
  Fingerprinter hasher;
  hasher.add_text(default_task);
  for (const HandleDataPtr& input : call.inputs) {
    hasher.add_text(input->is_variable() ? input->task() : "");
  }
  const Fingerprint key = hasher.finish();
  const std::scoped_lock lock(call.function->partitions_mutex);
  if (const auto* cached = call.function->partitions.find(key)) return *cached;
  auto split = std::make_shared<const TaskPartitions>(
      with_context(fmt::format("function '{}'", call.name()),
                   [&] { return split_between_tasks(call, default_task, kernels); }));
  call.function->partitions.insert(key, split);
  return split;
}

HandleDataList TaskPartitions::type_hints(const EagerOperation& call, Device& host) const {
  std::vector<std::optional<TensorType>> inferred(crossing_values);
  std::vector<Operand> operands;
  for (const int input : typed_inputs) operands.push_back({call.inputs[input]->type()});
  if (types) catch_status([&] { inferred = types->infer(operands, host); });
  HandleDataList hints;
  for (const auto& type : inferred) hints.push_back(HandleData::of_tensor(type_hint(type)));
  return hints;
}

}  // namespace troupe
