#pragma once

#include "devices/ops/schema/op_definition.hpp"

namespace troupe::c_api {

/// ReadFile, WriteFile and the like.
OpRegistrations whole_file_ops();
/// The ops that save and restore checkpoints.
OpRegistrations saver_ops();

}  // namespace troupe::c_api
