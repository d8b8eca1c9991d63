#pragma once

#include "shell/language/command_table.hpp"

namespace troupe::cli::shell {

/// Runs a statement or a command, and prints its result. `interrupt` cancels it, but not the job
/// that it leaves behind.
void run(Session& session, std::string_view text, const std::stop_token& interrupt);

/// Runs the statement that follows a command such as `time`. Returns what is to be shown.
Value execute(Session& session, const Line& line);
/// Prints a result, and keeps it as `_`.
void present(Session& session, const Value& value);

}  // namespace troupe::cli::shell
