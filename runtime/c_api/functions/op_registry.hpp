#pragma once

#include "troupe/op_schema.hpp"

namespace troupe::c_api {

/// In TensorFlow's sense, which is not that of `has_side_effects`: an op that only reads a resource
/// is stateful, and one that changes a reference variable is not.
bool is_stateful(const OpSchema& op);

}  // namespace troupe::c_api
