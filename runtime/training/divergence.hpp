#pragma once

#include "troupe/saved_model.hpp"

namespace troupe {

/// The names of the variables whose two copies differ by more than the rounding of different
/// processors explains.
std::vector<std::string> differing_variables(const NamedTensors& ours, const NamedTensors& theirs);

}  // namespace troupe
