#pragma once

#include "devices/plan/callable.hpp"

namespace troupe {

/// The Splitter that nodes use. Where a value crosses devices, one piece gets a "_Send" and the
/// other a "_Recv". Pieces keep the graph's order and sends never wait, so they cannot deadlock.
std::vector<Piece> split_across_devices(Graph graph, const DevicePtr& target,
                                        const DevicePtr& host);

}  // namespace troupe
