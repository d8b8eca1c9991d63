#pragma once

#include <array>

#include "messages/graph.hpp"

// Chooses how an If, a Case or a While updates a table: by pending rows, or in a copy of its own.
namespace troupe {

/// The positions and the rows that have been written since a table's base, as _UpdateRows has them.
using PendingRows = std::array<Value, 2>;

/// It applies pending rows to a copy of their base.
inline constexpr std::string_view whole_table_op = "_ApplyRows";

PendingRows add_pending_parameters(Graph& graph);
PendingRows add_no_rows(Graph& graph);
Value add_whole_table(Graph& graph, Value base, PendingRows pending);

/// A control node that takes and returns bases in the place of some tables. Their pending rows
/// follow its own inputs, and its own outputs.
struct RowControl {
  struct Ports {
    int input;
    int output;
  };

  GraphNode node;
  std::vector<Ports> tables;
  int own_outputs = 0;
};

/// Adds a node with the inputs and outputs of `by_rows`, which runs that where it is cheaper than
/// `original`. Returns its index.
int add_rows_or_tables(Graph& graph, const GraphNode& original, const RowControl& by_rows);

}  // namespace troupe
