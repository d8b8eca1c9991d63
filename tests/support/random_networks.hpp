#pragma once

#include "tests/support/graph_runner.hpp"

namespace troupe::test {

/// Calls random graphs with random sequences of shapes. Each result must be that of a function
/// which has seen no other shape, and close to that of the CPU's plain kernels.
void check_random_networks(GraphRunner& runner, unsigned quick_seeds);

}  // namespace troupe::test
