#pragma once

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/passes/shape_trace.hpp"

// A scan whose rows never meet takes a batch of any size, and threads can each take some rows. The
// rows are the first axis of the step's parameters that have the batch size there.
namespace troupe {

/// Scan::row_work.
std::int64_t find_row_work(const Scan& scan);

/// Has replays insist that nothing but its rows changes in `step`, which is the scan's own as
/// `trace` has specialised it, with whole sequences for parameters.
void guard_rows(const Graph& step, const Scan& scan, ShapeTrace& trace);

/// The scan's step, to be specialised for any number of rows.
Graph with_open_rows(const Scan& scan);

}  // namespace troupe
