#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace CLI {
class App;
}  // namespace CLI

namespace troupe::cli {

/// Has all options of `command` and its subcommands refuse what CLI11 would misread. It takes 010
/// for 8, -1 for the largest size, "nan" for a number within any range, and an empty value, as from
/// a shell variable that is not set, for none.
void read_values_strictly(CLI::App& command);

/// Reads CLASS=WEIGHT, or CLASS:WEIGHT as in a Python dict.
std::pair<std::int64_t, double> class_weight_in(const std::string& text);

}  // namespace troupe::cli
