#pragma once

#include <span>

#include "devices/core/device.hpp"

namespace troupe {

/// Specialises a pure graph to `parameters`: gives each node its types, and folds whatever follows
/// from shapes and constants. A node whose shape depends on data is left without types, as is
/// a parameter of DType::invalid.
Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host);

/// The same, recording in `trace` all that follows from the parameters which have `symbols`.
Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host,
                 ShapeTrace* trace, std::span<const int> symbols);

/// Goes on with a specialised graph in which a pass has found more types.
Graph specialise_rest(const Graph& graph, Device& host, ShapeTrace* trace);

}  // namespace troupe
