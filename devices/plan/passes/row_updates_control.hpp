#pragma once

#include <array>

#include "messages/graph/graph.hpp"

// Chooses how an If, a Case or a While updates a table: by pending rows, or in a copy of its own.
namespace troupe {

/// The row numbers and the rows that have been written since a table's base value, in the form that
/// _UpdateRows returns.
using PendingRows = std::array<Value, 2>;

/// The op that applies pending rows to a copy of their base.
inline constexpr std::string_view whole_table_op = "_ApplyRows";

PendingRows add_pending_parameters(Graph& graph);
PendingRows add_no_rows(Graph& graph);
Value add_whole_table(Graph& graph, Value base, PendingRows pending);

/// A control flow node that takes and returns base values in place of some tables. Their pending
/// rows are extra inputs and extra outputs, after its own.
struct RowUpdateControl {
  struct Ports {
    int input;
    int output;
  };

  GraphNode node;
  std::vector<Ports> tables;
  int own_outputs = 0;
};

/// Adds a node with the inputs and outputs of `by_rows`, which runs either `by_rows` or `original`,
/// whichever is cheaper. Returns the node's index.
int add_cheaper_update(Graph& graph, const GraphNode& original, const RowUpdateControl& by_rows);

}  // namespace troupe
