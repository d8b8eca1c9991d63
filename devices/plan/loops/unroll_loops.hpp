#pragma once

#include <span>

#include "devices/core/device.hpp"

namespace troupe {

/// Loops and lists run on the host. For a GPU, this unrolls the loops of a specialised graph whose
/// trip counts are known, and replaces their lists by the elements. The loops stay unless unrolling
/// leaves fewer nodes on the host. The result is valid only for these sizes, and has no symbols.
/// Returns nothing if all trip counts depend on data.
std::optional<Graph> unroll_loops(const Graph& traced, std::span<const Operand> parameters,
                                  Device& host);

/// Where a list's size and an index into it are constants, uses the element directly. The added
/// nodes have no types.
Graph scalarise_lists(const Graph& graph);

}  // namespace troupe
