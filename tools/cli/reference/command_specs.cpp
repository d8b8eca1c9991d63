#include "reference/command_specs.hpp"

#include <CLI/App.hpp>

namespace troupe::cli {
namespace {

FlagSpec spec_of(const CLI::Option& option) {
  FlagSpec flag{.name = option.get_name(),
                .help = option.get_description(),
                .is_required = option.get_required(),
                .repeats = option.get_expected_max() > 1};
  if (option.get_items_expected_max() == 0) return flag;
  // CLI11 appends each check's description, as in "INT:POSITIVE" and "TEXT:{shm,tcp}".
  flag.value = option.get_type_name();
  if (const std::size_t set = flag.value.find('{'); set != std::string::npos) {
    flag.choices = CLI::detail::split(flag.value.substr(set + 1, flag.value.size() - set - 2), ',');
    flag.value = CLI::detail::join(flag.choices, "|");
  }
  for (const char* type : {"INT", "UINT", "FLOAT"}) {
    if (flag.value.starts_with(type)) flag.value = "N";
  }
  return flag;
}

void add_flags(const CLI::App& command, CommandSpec& specs) {
  for (const CLI::Option* option : command.get_options()) {
    const bool is_repeated_help = command.get_name().empty() && option == command.get_help_ptr();
    if (!option->get_group().empty() && !is_repeated_help) {
      specs.flags.push_back(spec_of(*option));
    }
  }
}

void add_command(const CLI::App& command, const std::string& path, CommandSpecs& specs) {
  const std::size_t own = specs.size();
  specs.push_back({path, command.get_description()});
  add_flags(command, specs[own]);
  for (const CLI::App* below : command.get_subcommands({})) {
    if (below->get_name().empty()) {
      // It is a group of options.
      add_flags(*below, specs[own]);
    } else if (!below->get_group().empty()) {
      specs[own].subcommands.emplace_back(below->get_name(), below->get_description());
      add_command(*below, path + " " + below->get_name(), specs);
    }
  }
}

}  // namespace

bool FlagSpec::takes_file() const {
  return (is_positional() && choices.empty()) || value.find("FILE") != std::string::npos ||
         value == "DIR";
}

CommandSpecs spec_of(const CLI::App& program) {
  CommandSpecs specs;
  add_command(program, program.get_name(), specs);
  return specs;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char each : text) {
    if (special.find(each) != std::string_view::npos) result += '\\';
    result += each;
  }
  return result;
}

}  // namespace troupe::cli
