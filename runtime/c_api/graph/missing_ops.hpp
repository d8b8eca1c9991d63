#pragma once

#include "troupe/op_schema.hpp"

namespace troupe::c_api {

/// Null unless TensorFlow has the op and Troupe's registry lacks it. The schema has no inputs, and
/// its outputs have dtypes but not their names. That is enough to import a graph that holds the op.
const OpSchema* find_missing_op(std::string_view name);

}  // namespace troupe::c_api
