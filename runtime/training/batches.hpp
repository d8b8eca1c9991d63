#pragma once

#include "troupe/saved_model.hpp"

namespace troupe {

/// Converts rows to the dtypes that a signature takes. Throws unless they are all its inputs but
/// the group's, with the right shapes and equally many rows: `count`, unless that is 0.
NamedTensors conformed_rows(const Signature& signature, const NamedTensors& rows,
                            std::int64_t count);

}  // namespace troupe
