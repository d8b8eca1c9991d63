#pragma once

#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// Makes sparse updates cost only their rows. Where a function only scatters into a variable, it
/// now computes the new rows instead of a whole new table. The variable's result is then its
/// earlier value, and two extra results, the row numbers and the rows, follow the results of all
/// variables. Returns the indices of these variables in `function.variables.writes`.
std::vector<int> defer_row_updates(FunctionalGraph& function);

}  // namespace troupe
