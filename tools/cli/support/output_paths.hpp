#pragma once

#include "support/flags.hpp"

// Both overloads throw if a command would overwrite one of its inputs, or write two things to one
// file.
namespace troupe::cli {

void check_output_paths(const RunFlags& flags);
void check_output_paths(const TrainFlags& flags);

}  // namespace troupe::cli
