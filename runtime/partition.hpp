#pragma once

#include "devices/plan/compile/program.hpp"

namespace troupe {

/// The Splitter that nodes use. Where a value crosses devices, one piece gets a "_Send" and the
/// other a "_Recv". Pieces keep the graph's order and sends never wait, so they cannot deadlock.
std::vector<Piece> split_across_devices(const Graph& graph, const Placement& placement,
                                        ShapeTrace* trace);

}  // namespace troupe
