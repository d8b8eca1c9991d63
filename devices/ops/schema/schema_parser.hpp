#pragma once

#include <span>

#include "troupe/op_schema.hpp"

namespace troupe {

/// Reads the notation that docs/ops.md explains. The name may still list several ops, as in
/// "Sum|Mean". Throws InvalidArgument for a malformed schema.
OpSchema parse_schema(std::string_view text);

/// The type of `value` in that notation, such as "list(int)". It is empty for std::monostate.
std::string_view attribute_type(const Attribute& value);

/// Empty unless `value` is a dtype or a list of dtypes.
std::span<const DType> dtypes_in(const Attribute& value);

}  // namespace troupe
