#include "runtime/formats/saved_model/initialiser.hpp"

#include <numeric>

#include "devices/cpu/cpu_device.hpp"
#include "devices/plan/execute/bound_function.hpp"
#include "devices/plan/execute/plan_execution.hpp"
#include "messages/support/fail.hpp"
#include "runtime/formats/saved_model/restore.hpp"

namespace troupe {
namespace {

using Clock = std::chrono::steady_clock;

/// Disjoint sets of nodes.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t nodes) : parents_(nodes) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int root(int node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void join(int node, int other) { parents_[root(node)] = root(other); }

 private:
  std::vector<int> parents_;
};

// Constants do not connect their readers, because each reader gets a copy.
DisjointSets group_nodes(const Graph& graph) {
  DisjointSets groups(graph.nodes.size());
  std::map<std::string, int> handles;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const GraphNode& node = graph.nodes[i];
    if (is_handle(node)) groups.join(i, handles.try_emplace(variable_name(node), i).first->second);
    for (const Value input : node.inputs) {
      if (graph.nodes[input.node].op != "Const") groups.join(i, input.node);
    }
  }
  return groups;
}

std::vector<Tensor> run_to_end(const Program::Part& part, const std::vector<Tensor>& arguments,
                               Clock::time_point deadline) {
  PlanExecution run(part.plan, arguments);
  StepState step;
  while (Clock::now() < deadline) {
    PlanExecution::Yield stop = run.advance(step);
    if (auto* finished = std::get_if<PlanExecution::Finished>(&stop))
      return std::move(finished->results);
    if (!std::holds_alternative<PlanExecution::Paused>(stop)) {
      fail(Code::unimplemented, "it cannot exchange tensors with others");
    }
  }
  fail(Code::deadline_exceeded, "it takes more than {} s", Initialiser::time_limit.count());
}

}  // namespace

std::vector<Graph> independent_parts(const Graph& graph) {
  DisjointSets groups = group_nodes(graph);
  std::vector<Graph> parts;
  std::map<int, std::size_t> part_of_group;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    if (is_handle(graph.nodes[i]) && part_of_group.emplace(groups.root(i), parts.size()).second) {
      parts.emplace_back();
    }
  }
  std::vector<int> moved_to(graph.nodes.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const auto found = part_of_group.find(groups.root(i));
    if (found == part_of_group.end()) continue;
    Graph& part = parts[found->second];
    GraphNode node = graph.nodes[i];
    for (Value& input : node.inputs) {
      const GraphNode& source = graph.nodes[input.node];
      input.node = source.op == "Const" ? part.add(source).node : moved_to[input.node];
    }
    moved_to[i] = part.add(std::move(node)).node;
  }
  return parts;
}

void Initialiser::run(const Graph& graph) {
  if (!host_) host_ = make_cpu_device(1);
  const Clock::time_point deadline = Clock::now() + time_left_;
  const Status status = catch_status([&] {
    const BoundFunction callable(
        std::make_shared<PlacedFunction>("initialiser", graph, Placement::pinned_to(host_)),
        [&](const std::string& name) {
          VariableStoragePtr& storage = storages_[name];
          if (!storage) storage = std::make_shared<VariableStorage>();
          return storage;
        });
    const BoundCall call = callable.bind({});
    callable.commit(run_to_end(call.program->parts.front(), call.arguments, deadline));
  });
  time_left_ = deadline - Clock::now();
  if (!status.ok()) throw Error(status);
}

VariableValues Initialiser::values() const {
  VariableValues values;
  for (const auto& [name, storage] : storages_) {
    const Tensor value = VariableStorage::read({&storage, 1})[0].value;
    if (value.dtype() != DType::invalid) values[name] = value;
  }
  return values;
}

}  // namespace troupe
