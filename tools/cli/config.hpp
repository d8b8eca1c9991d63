#pragma once

#include <string>

namespace CLI {
class App;
}  // namespace CLI

namespace troupe::cli {

/// Gives `command`'s flags the values in a JSON object, whose keys are their names without the
/// dashes. A flag that is on the command line keeps its value.
void apply_config(const std::string& path, CLI::App& command);

}  // namespace troupe::cli
