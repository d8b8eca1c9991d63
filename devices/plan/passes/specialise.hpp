#pragma once

#include <span>

#include "devices/core/device.hpp"

namespace troupe {

/// Specialises a functional graph to `parameters`: infers each node's types, and folds whatever
/// follows from shapes and constants. A node whose shape depends on data is left without types, and
/// so is a parameter of DType::invalid.
Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host);

/// Specialises as above, and records in `trace` everything that follows from the parameters that
/// have `symbols`.
Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host,
                 ShapeTrace* trace, std::span<const int> symbols);

/// Resumes specialising a graph in which a pass has made more types known.
Graph specialise_rest(const Graph& graph, Device& host, ShapeTrace* trace);

}  // namespace troupe
