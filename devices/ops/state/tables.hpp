#pragma once

#include <array>
#include <string_view>

#include "troupe/attributes.hpp"

namespace troupe {

/// A table's variables have its name, followed by one of these.
inline constexpr std::array table_parts{":keys", ":values", ":slots"};

/// Whether `op` makes the handle of a table.
bool declares_table(std::string_view op);

/// Throws unless a table can have the dtypes, the value shape and the reserved keys of `handle`.
void check_table_type(const Attributes& handle);

}  // namespace troupe
