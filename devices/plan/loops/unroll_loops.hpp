#pragma once

#include <span>

#include "devices/core/device.hpp"

namespace troupe {

/// Loops and lists run on the host. For an accelerator, this writes out the loops of a specialised
/// graph whose counts are known, and replaces their lists by the elements. The loops stay
/// unless less of the graph then needs the host. The result is for these sizes alone, and has no
/// symbols. It is absent if all counts depend on data.
std::optional<Graph> unroll_loops(const Graph& traced, std::span<const Operand> parameters,
                                  Device& host);

/// Where a list's size and an index into it are constants, reads the element itself. The nodes that
/// it adds have no types.
Graph resolve_lists(const Graph& graph);

}  // namespace troupe
