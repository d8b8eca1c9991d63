#pragma once

#include "devices/plan/passes/functionalize.hpp"

namespace troupe {

/// Where a function only scatters into a variable, has it compute the new rows, and not a new
/// table. The variable's result is then an earlier value, and two more results follow those of all
/// variables: the rows' positions, and the rows. Returns these variables, by position among the
/// writes.
std::vector<int> keep_rows_aside(FunctionalGraph& function);

}  // namespace troupe
