#pragma once

#include <vector>

#include "devices/plan/compile/program.hpp"

namespace troupe {

/// Accelerators before CPUs, and otherwise in their own order.
Devices by_priority(const Devices& devices);

/// The best device that `name` selects and that `has_kernel` for `op`. With `is_soft`, it tries
/// again without the type and the index. Throws InvalidArgument if no device matches, and NotFound
/// if none of those has the kernel.
DevicePtr choose_device(const Devices& devices, std::string_view name, bool is_soft,
                        std::string_view op, FunctionRef<bool(const Device&)> has_kernel);

/// The device of each node of a specialised graph. A node that names none goes to the target. The
/// host takes from an accelerator what that has no kernel for, whatever has a shape that depends on
/// data, and arithmetic on counters and sizes, for which a kernel launch would be all of the cost.
/// `trace`, unless it is null, learns what that assumes of sizes.
Devices place(const Graph& graph, const Placement& placement, ShapeTrace* trace);

}  // namespace troupe
