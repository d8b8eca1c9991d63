#pragma once

#include <vector>

#include "devices/device.hpp"

namespace troupe {

/// For each node of a specialised graph, whether it runs on the host instead of on `target`. The
/// host takes what `target` has no kernel for, whatever has a shape that depends on data, and
/// arithmetic on counters and sizes, for which a kernel launch would be all of the cost.
std::vector<bool> place_on_host(const Graph& graph, const Device& target);

}  // namespace troupe
