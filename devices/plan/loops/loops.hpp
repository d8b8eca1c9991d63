#pragma once

#include "messages/graph.hpp"

// The passes that speed up the While loops of a specialised graph on the CPU.

namespace troupe {

class Device;
class ShapeTrace;

/// Where a loop reads a list that was made of a tensor, has it index the tensor, so that its step
/// has known shapes. The products of those rows with constant weights become one, before the loop.
Graph index_sequences(Graph graph);

/// Makes one kernel of each While whose number of steps and whose shapes are known, and specialises
/// what follows it. It follows `index_sequences`.
Graph scan_loops(Graph graph, Device& host, ShapeTrace* trace);

/// Lets two small scans run at once, as a bidirectional layer's can.
Graph pair_scans(Graph graph, int threads, ShapeTrace* trace);

}  // namespace troupe
