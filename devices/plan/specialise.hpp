#pragma once

#include <span>

#include "devices/device.hpp"

namespace troupe {

/// Specialises a pure graph to `parameters`: gives each node its types, and folds whatever follows
/// from shapes and constants. A node whose shape depends on data is left without types, as is
/// a parameter of DType::invalid.
Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host);

}  // namespace troupe
