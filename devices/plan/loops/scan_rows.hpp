#pragma once

#include "devices/ops/nn/fused.hpp"
#include "devices/plan/passes/shape_trace.hpp"

// If the rows of a scan's batch are independent, the scan accepts any batch size, and each thread
// can take some rows. The rows are the first axis of those parameters of the body that have the
// batch size there.
namespace troupe {

/// Computes `Scan::row_work`: the cost of one more row, or 0 if the rows are not independent.
std::int64_t find_row_work(const Scan& scan);

/// Makes replays fail if anything but the batch size changes in `step`. That is the scan's body as
/// `trace` has specialised it, with whole sequences as its parameters.
void guard_all_but_batch_size(const Graph& step, const Scan& scan, ShapeTrace& trace);

/// The scan's body without types, ready to be specialised for any batch size.
Graph with_dynamic_batch(const Scan& scan);

}  // namespace troupe
