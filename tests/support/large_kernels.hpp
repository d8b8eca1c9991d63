#pragma once

#include "tests/support/graph_runner.hpp"

// TensorFlow's cases are small. These sizes make kernels cut their work into tiles and shares, and
// are checked against plain loops.
namespace troupe::test {

void check_large_elementwise(GraphRunner& runner);
void check_large_reductions(GraphRunner& runner);
void check_large_rearrangements(GraphRunner& runner);
void check_large_product(GraphRunner& runner);

}  // namespace troupe::test
