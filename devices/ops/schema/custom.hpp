#pragma once

#include "devices/ops/schema/registry.hpp"
#include "troupe/custom_op.hpp"

// The ops that the application has registered.
namespace troupe {

/// Null if there is none of that name.
const OpDefinition* find_custom_op(std::string_view name);
/// `operation` must be of the family `custom`.
const CustomOp& custom_op_of(const Operation& operation);

}  // namespace troupe
