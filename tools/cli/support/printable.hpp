#pragma once

#include <string>
#include <string_view>

namespace troupe::cli {

/// `text` on one line, with escapes in the place of whatever a terminal would obey, and of bytes
/// that are not UTF-8.
std::string printable(std::string_view text);

}  // namespace troupe::cli
