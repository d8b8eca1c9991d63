#pragma once

#include <string_view>

namespace troupe {

/// What a loader makes of InitializeTableFromTextFile: it takes the file's contents. It checks its
/// attributes as that op does, so any graph may hold it.
inline constexpr std::string_view table_text_op = "_InitializeTableFromText";

}  // namespace troupe
