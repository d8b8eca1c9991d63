#pragma once

#include "troupe/op_schema.hpp"

namespace troupe::c_api {

/// Null unless TensorFlow has the op and Troupe's registry lacks it. The schema has the dtypes of
/// its inputs and outputs, but neither their names nor its other attributes. That is enough for a
/// graph to hold the op.
const OpSchema* find_missing_op(std::string_view name);

}  // namespace troupe::c_api
