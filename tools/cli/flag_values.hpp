#pragma once

namespace CLI {
class App;
}  // namespace CLI

namespace troupe::cli {

/// Has all options of `command` and its subcommands refuse what CLI11 would misread. It takes 010
/// for 8, -1 for the largest size, "nan" for a number within any range, and an empty value, as from
/// a shell variable that is not set, for none.
void read_values_strictly(CLI::App& command);

}  // namespace troupe::cli
