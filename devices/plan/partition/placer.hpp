#pragma once

#include <map>
#include <set>

#include "devices/core/device.hpp"
#include "messages/graph/graph.hpp"

// Decides where ops run. A client gives each op a task. That task then gives it one of its devices,
// because only it knows their kernels.
namespace troupe {

/// Where a function's nodes may go within this process.
struct Placement {
  /// Puts all nodes on `device`, whatever they name, as the bodies of If and While need.
  static Placement pinned_to(const DevicePtr& device) {
    return {.target = device, .devices = {device}, .is_pinned = true};
  }

  /// For the nodes that name no device.
  DevicePtr target;
  /// The first is the host, which takes what the target cannot run.
  Devices devices;
  /// Whether a node may go elsewhere if the device that it names is absent or lacks its kernel.
  bool is_soft = false;
  bool is_pinned = false;
};

/// The full name of each node's device.
struct DeviceAssignment {
  std::vector<std::string> devices;
  /// Where a graph without nodes runs.
  std::string default_device;
};

/// The full name of a task's first CPU, which stands for the task until that has placed its nodes.
std::string host_of(std::string_view task);

/// The task of one op: that of its variables, or else the one that `device` names, or else
/// `default_task`. Throws Unimplemented if the variables are on several tasks.
std::string choose_task(std::string_view device, const std::set<std::string>& variable_tasks,
                        std::string_view default_task);

/// Positions in `devices` by priority: accelerators before CPUs, and otherwise in their own order.
std::vector<std::size_t> by_priority(std::span<const DeviceName> devices);

/// The device of highest priority that `name` selects and that `has_kernel` for `op`. With
/// `is_soft`, it tries again without the type and the index. Throws InvalidArgument if no device
/// matches, and NotFound if none of those has the kernel.
DevicePtr choose_device(const Devices& devices, std::string_view name, bool is_soft,
                        std::string_view op, FunctionRef<bool(const Device&)> has_kernel);

/// Places the nodes of a function on tasks. `variable_tasks` has the task of each parameter that is
/// a variable. Nodes that got such a variable through identities or loops now read the parameter.
DeviceAssignment place_on_tasks(Graph& graph, std::string_view default_task,
                                const std::map<int, std::string>& variable_tasks);

/// Places the nodes of a specialised graph on this process's devices. A node that names none goes
/// to the target. The host takes from an accelerator what that has no kernel for, whatever has a
/// shape that depends on data, and arithmetic on counters and sizes, for which a kernel launch
/// would be all of the cost. `trace`, unless it is null, learns what that assumes of sizes.
DeviceAssignment place_on_devices(const Graph& graph, const Placement& placement,
                                  ShapeTrace* trace);

}  // namespace troupe
