#pragma once

#include "runtime/formats/graphdef/graph_import.hpp"
#include "tests/support/op_cases.hpp"

namespace troupe::test {

/// The graph as a node in another process would get it.
Graph imported(const schema::Graph& source, const Subgraph& subgraph);

/// For one of `control_flow_cases()`.
Graph graph_of(const OpCase& graph_case);

}  // namespace troupe::test
