#pragma once

#include "messages/graph.hpp"

namespace troupe {

/// The specialised `graph` for `kept` rows of a batch of `rows`, which is the first axis of the
/// parameters that have that size there. A result keeps its type if it does not depend on those.
/// Absent unless each row of the others follows from the same row of the parameters.
std::optional<Graph> narrow_rows(const Graph& graph, std::int64_t rows, std::int64_t kept);

}  // namespace troupe
