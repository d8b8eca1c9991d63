#include "runtime/placement.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

bool is_size_like(const TensorType& type) {
  return is_integer(type.dtype) && type.shape.rank() <= 1 &&
         type.shape.elements() <= Shape::max_rank;
}

bool is_bookkeeping(const TensorType& type) {
  return is_size_like(type) || type.shape.rank() == 0;
}

/// Once in a process for each op, which also bounds what is written.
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

class Placer {
 public:
  Placer(const Graph& graph, const Placement& placement, ShapeTrace* trace)
      : graph_(&graph), placement_(&placement), trace_(trace) {}

  Devices run() {
    for (const GraphNode& node : graph_->nodes) {
      if (!placement_->target->is_host()) guard_lengths(node);
      placed_.push_back(at(describe(node), [&] { return device_of(node); }));
      if (has_fallen_back(node)) log_fallback(node, *placement_->target);
    }
    return std::move(placed_);
  }

 private:
  const DevicePtr& host() const { return placement_->devices.front(); }

  /// For the node that was placed last.
  bool has_fallen_back(const GraphNode& node) const {
    if (!placed_.back()->is_host() || placement_->target->is_host() || !node.device.empty() ||
        definition_of(node.op).family < Family::control) {
      return false;
    }
    const auto is_small = [&](Value input) {
      return graph_->type(input) != nullptr && is_bookkeeping(*graph_->type(input));
    };
    return !node.types || !std::ranges::all_of(*node.types, is_bookkeeping) ||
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
      return !is_bookkeeping(node.types->front());
    if (definition_of(node.op).family == Family::view) {
      return !placed_[node.inputs[0].node]->is_host();
    }
    const auto is_host_bookkeeping = [&](Value input) {
      return placed_[input.node]->is_host() && is_bookkeeping(*graph_->type(input));
    };
    return !(std::ranges::all_of(node.inputs, is_host_bookkeeping) &&
             std::ranges::all_of(*node.types, is_bookkeeping)) &&
           accepts(device, node);
  }

  const Graph* graph_;
  const Placement* placement_;
  ShapeTrace* trace_;
  Devices placed_;
};

}  // namespace

Devices by_priority(const Devices& devices) {
  Devices sorted;
  std::ranges::remove_copy_if(devices, std::back_inserter(sorted), &Device::is_host);
  std::ranges::copy_if(devices, std::back_inserter(sorted), &Device::is_host);
  return sorted;
}

DevicePtr choose_device(const Devices& devices, std::string_view name, bool is_soft,
                        std::string_view op, FunctionRef<bool(const Device&)> has_kernel) {
  const DeviceName wanted = DeviceName::parse(name);
  require(wanted.is_local(), "there is no device {} in this process", name);
  const Devices candidates = by_priority(devices);
  for (const DevicePtr& device : candidates) {
    if (wanted.within_task().selects(device->name()) && has_kernel(*device)) {
      return device;
    }
  }
  if (is_soft) return choose_device(devices, "", false, op, has_kernel);
  fail(Code::not_found, "{} has no kernel for {} on these inputs",
       to_string(find_device(devices, wanted)->name()), op);
}

Devices place(const Graph& graph, const Placement& placement, ShapeTrace* trace) {
  return Placer(graph, placement, trace).run();
}

}  // namespace troupe
