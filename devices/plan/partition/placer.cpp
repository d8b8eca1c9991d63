#include "devices/plan/partition/placer.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <numeric>
#include <set>

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

bool is_size_like(const TensorType& type) {
  return is_integer(type.dtype) && type.shape.rank() <= 1 &&
         type.shape.elements() <= Shape::max_rank;
}

bool is_counter_or_size(const TensorType& type) {
  return is_size_like(type) || type.shape.rank() == 0;
}

/// Logs once in a process for each op, which also bounds what is written.
void log_fallback(const GraphNode& node, const Device& target) {
  static std::mutex mutex;
  static std::set<std::string> logged;
  const std::scoped_lock lock(mutex);
  if (!logged.insert(node.op).second) return;
  const std::string line =
      fmt::format("troupe: {} runs on the CPU, because {}\n", describe(node),
                  node.types ? to_string(target.name()) + " has no kernel for it on these inputs"
                             : "its shapes are known only as it runs");
  std::fputs(line.c_str(), stderr);
}

class DevicePlacer {
 public:
  DevicePlacer(const Graph& graph, const Placement& placement, ShapeTrace* trace)
      : graph_(&graph), placement_(&placement), trace_(trace) {}

  Devices run() {
    for (const GraphNode& node : graph_->nodes) {
      if (!placement_->target->is_host()) guard_lengths(node);
      placed_.push_back(with_context(describe(node), [&] { return device_of(node); }));
      if (has_fallen_back(node)) log_fallback(node, *placement_->target);
    }
    return std::move(placed_);
  }

 private:
  const DevicePtr& host() const { return placement_->devices.front(); }

  /// `node` must be the one that was placed last.
  bool has_fallen_back(const GraphNode& node) const {
    if (!placed_.back()->is_host() || placement_->target->is_host() || !node.device.empty() ||
        definition_of(node.op).family < Family::control) {
      return false;
    }
    const auto is_small = [&](Value input) {
      return graph_->type(input) != nullptr && is_counter_or_size(*graph_->type(input));
    };
    return !node.types || !std::ranges::all_of(*node.types, is_counter_or_size) ||
           !std::ranges::all_of(node.inputs, is_small);
  }

  DevicePtr device_of(const GraphNode& node) const {
    if (node.device.empty()) return suits(node, *placement_->target) ? placement_->target : host();
    const Family family = definition_of(node.op).family;
    // Only an op with a kernel, that someone has asked for, can be at fault for lacking one.
    const bool must_run_there = node.types && family > Family::control && !node.op.starts_with('_');
    DevicePtr named = choose_device(
        placement_->devices, node.device, placement_->is_soft, node.op,
        [&](const Device& device) { return !must_run_there || accepts(device, node); });
    if (named->is_host() || must_run_there || node.op == parameter_op) return named;
    if (node.types && family == Family::view) return named;
    return suits(node, *named) ? named : host();
  }

  bool accepts(const Device& device, const GraphNode& node) const {
    return device.is_host() ||
           ShapeTrace::guard(trace_, Operation(node, *graph_), device.full_name(),
                             [&device](const Operation& op) { return device.accepts(op); });
  }

  /// A vector of integers counts as sizes for as long as it is short.
  void guard_lengths(const GraphNode& node) const {
    const GraphNode blank;
    for (std::size_t i = 0; i < node.symbols.size(); ++i) {
      const TensorType& type = node.types.value()[i];
      if (!is_integer(type.dtype) || type.shape.rank() != 1) continue;
      ShapeTrace::guard(trace_, Operation(blank, {{type, nullptr, node.symbols[i]}}), "size-like",
                        [](const Operation& op) { return is_size_like(op.input(0)); });
    }
  }

  bool suits(const GraphNode& node, const Device& device) const {
    // A collective's device is its member, whatever it carries.
    if (device.is_host() || is_collective(node.op)) return true;
    if (!node.types || std::ranges::any_of(*node.types, holds_objects, &TensorType::dtype)) {
      return false;
    }
    // Parameters and constants go wherever they are read. Here they only steer their readers.
    if (node.op == parameter_op) return !is_size_like(node.types->front());
    if (node.op == "Const" || node.op == shape_constant_op)
      return !is_counter_or_size(node.types->front());
    if (definition_of(node.op).family == Family::view) {
      return !placed_[node.inputs[0].node]->is_host();
    }
    const auto is_small_on_host = [&](Value input) {
      return placed_[input.node]->is_host() && is_counter_or_size(*graph_->type(input));
    };
    return !(std::ranges::all_of(node.inputs, is_small_on_host) &&
             std::ranges::all_of(*node.types, is_counter_or_size)) &&
           accepts(device, node);
  }

  const Graph* graph_;
  const Placement* placement_;
  ShapeTrace* trace_;
  Devices placed_;
};

}  // namespace

std::string host_of(std::string_view task) {
  return full_name_on(task, {.type = "CPU", .index = 0});
}

std::string choose_task(std::string_view device, const std::set<std::string>& variable_tasks,
                        std::string_view default_task) {
  if (variable_tasks.size() > 1) {
    fail(Code::unimplemented, "it uses variables of both {} and {}", *variable_tasks.begin(),
         *variable_tasks.rbegin());
  }
  const std::string task = variable_tasks.empty() ? task_of(device) : *variable_tasks.begin();
  return task.empty() ? std::string(default_task) : task;
}

std::vector<std::size_t> by_priority(std::span<const DeviceName> devices) {
  std::vector<std::size_t> order(devices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::size_t i) { return devices[i].type != "CPU"; });
  return order;
}

DevicePtr choose_device(const Devices& devices, std::string_view name, bool is_soft,
                        std::string_view op, FunctionRef<bool(const Device&)> has_kernel) {
  const DeviceName wanted = DeviceName::parse(name);
  require(wanted.is_local(), "there is no device {} in this process", name);
  std::vector<DeviceName> names;
  for (const DevicePtr& device : devices) names.push_back(device->name());
  for (const std::size_t i : by_priority(names)) {
    if (wanted.within_task().selects(names[i]) && has_kernel(*devices[i])) return devices[i];
  }
  if (is_soft) return choose_device(devices, "", false, op, has_kernel);
  fail(Code::not_found, "{} has no kernel for {} on these inputs",
       to_string(find_device(devices, wanted)->name()), op);
}

DeviceAssignment place_on_tasks(Graph& graph, std::string_view default_task,
                                const std::map<int, std::string>& variable_tasks) {
  const auto task_of_variable = [&](Value value) -> const std::string* {
    const GraphNode& node = graph.nodes[value.node];
    if (node.op != parameter_op) return nullptr;
    const auto found = variable_tasks.find(parameter_index(node));
    return found != variable_tasks.end() ? &found->second : nullptr;
  };
  const auto skip_forwarding = [&](Value& value) {
    const GraphNode& node = graph.nodes[value.node];
    const bool forwards = node.op.starts_with("Identity") || node.op.ends_with("While");
    if (!forwards || value.output >= std::ssize(node.inputs)) return;
    if (task_of_variable(node.inputs[value.output]) != nullptr) value = node.inputs[value.output];
  };
  DeviceAssignment assignment{.default_device = host_of(default_task)};
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode& node = graph.nodes[i];
    std::set<std::string> homes;
    if (const std::string* task = task_of_variable({i})) homes.insert(*task);
    for (Value& input : node.inputs) {
      skip_forwarding(input);
      if (const std::string* task = task_of_variable(input)) homes.insert(*task);
    }
    assignment.devices.push_back(host_of(with_context(
        describe(node), [&] { return choose_task(node.device, homes, default_task); })));
  }
  for (Value& result : graph.results) skip_forwarding(result);
  return assignment;
}

DeviceAssignment place_on_devices(const Graph& graph, const Placement& placement,
                                  ShapeTrace* trace) {
  DeviceAssignment assignment{.default_device = placement.target->full_name()};
  for (const DevicePtr& device : DevicePlacer(graph, placement, trace).run()) {
    assignment.devices.push_back(device->full_name());
  }
  return assignment;
}

}  // namespace troupe
