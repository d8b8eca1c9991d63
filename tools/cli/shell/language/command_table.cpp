#include "shell/language/command_table.hpp"

#include <algorithm>

namespace troupe::cli::shell {

std::string Command::usage() const {
  return std::string(name) + (arguments.empty() ? "" : " ") + std::string(arguments);
}

const std::vector<CommandCategory>& command_categories() {
  static const std::vector<CommandCategory> all{cluster_commands(), job_commands(),
                                                actor_commands(), measuring_commands(),
                                                session_commands()};
  return all;
}

const Command* find_command(std::string_view name) {
  for (const CommandCategory& category : command_categories()) {
    const auto found = std::ranges::find(category.commands, name, &Command::name);
    if (found != category.commands.end()) return &*found;
  }
  return nullptr;
}

Words command_names() {
  Words names;
  for (const CommandCategory& category : command_categories()) {
    for (const Command& command : category.commands) names.emplace_back(command.name);
  }
  return names;
}

}  // namespace troupe::cli::shell
