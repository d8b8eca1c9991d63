#pragma once

#include "runtime/formats/saved_model/loader.hpp"

namespace troupe {

struct SavedModel::Contents : LoadedModel {};

/// Throws InvalidArgument for a name that `variables` lacks, and for another dtype or shape.
NamedTensors with_values(NamedTensors variables, const NamedTensors& values);

}  // namespace troupe
