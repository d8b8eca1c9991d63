#pragma once

#include <span>

#include "devices/device.hpp"

namespace troupe {

/// Loops and lists run on the host. For an accelerator, this writes out the loops of a specialised
/// graph whose counts are known, and replaces their lists by the elements. It leaves the graph as
/// it is unless less of it then needs the host.
Graph unroll_loops(Graph graph, std::span<const Operand> parameters, Device& host);

/// Where a list's size and an index into it are constants, reads the element itself. The nodes that
/// it adds have no types.
Graph resolve_lists(const Graph& graph);

}  // namespace troupe
