#include "flag_values.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cmath>

namespace troupe::cli {
namespace {

template <class Number>
std::string in_decimal(const std::string& text) {
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error == std::errc::result_out_of_range) throw CLI::ValidationError(text + " is too large");
  if (error != std::errc() || end != digits.end() || !std::isfinite(static_cast<double>(number))) {
    throw CLI::ValidationError("'" + text + "' is not " +
                               (std::is_floating_point_v<Number> ? "a finite number"
                                : std::is_signed_v<Number>       ? "a whole number"
                                                                 : "a whole number from 0 up"));
  }
  return std::is_floating_point_v<Number> ? text : std::to_string(number);
}

/// Parses a number, which a unit may follow.
std::string size_in_decimal(const std::string& text) {
  const std::size_t unit = std::min(text.find_first_not_of("+-.0123456789"), text.size());
  return in_decimal<std::uint64_t>(text.substr(0, unit == 0 ? text.size() : unit)) +
         text.substr(unit);
}

std::string not_empty(const std::string& text) {
  if (text.empty()) throw CLI::ValidationError("its value is empty");
  return text;
}

}  // namespace

std::pair<std::int64_t, double> class_weight_in(const std::string& text) {
  const auto refuse = [&](const std::string& why) {
    return CLI::ValidationError("--class-weights", "'" + text + "' is not CLASS=WEIGHT" + why);
  };
  const std::size_t sign = text.find_first_of("=:");
  if (sign == std::string::npos) throw refuse("");
  const auto part = [&](std::size_t first, std::size_t count) {
    return CLI::detail::trim_copy(text.substr(first, count), " \t\r\n{}\"");
  };
  std::pair<std::int64_t, double> entry;
  try {
    entry = {std::stoll(in_decimal<std::int64_t>(part(0, sign))),
             std::strtod(in_decimal<float>(part(sign + 1, text.size())).c_str(), nullptr)};
  } catch (const CLI::ValidationError& error) {
    throw refuse(std::string(": ") + error.what());
  }
  if (entry.second < 0) throw refuse(": a weight cannot be negative");
  return entry;
}

void read_values_strictly(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    const std::string type = option->get_type_name();
    // A graph may have no tags, and a statement may be empty.
    if (option->get_items_expected_max() == 0 || option->check_name("--tags") ||
        option->check_name("-c")) {
      continue;
    }
    option->transform(type.starts_with("INT")     ? in_decimal<std::int64_t>
                      : type.starts_with("UINT")  ? in_decimal<std::uint64_t>
                      : type.starts_with("FLOAT") ? in_decimal<double>
                      : type.starts_with("SIZE")  ? size_in_decimal
                                                  : not_empty);
  }
  for (CLI::App* below : command.get_subcommands({})) read_values_strictly(*below);
}

}  // namespace troupe::cli
