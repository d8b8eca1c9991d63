#pragma once

#include "shell/language/session.hpp"

namespace troupe::cli::shell {

/// Prints `value`, which may take waiting for it.
void show(Session& session, const Value& value);
/// One line, such as "float32[2,3] on CPU:0". It never waits or throws.
std::string summary_of(const Value& value);

}  // namespace troupe::cli::shell
