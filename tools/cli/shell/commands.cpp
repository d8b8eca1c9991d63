#include "shell/commands.hpp"

#include <algorithm>

namespace troupe::cli::shell {

std::string Command::usage() const {
  return std::string(name) + (arguments.empty() ? "" : " ") + std::string(arguments);
}

const std::vector<Family>& families() {
  static const std::vector<Family> all{cluster_commands(), job_commands(), actor_commands(),
                                       measuring_commands(), session_commands()};
  return all;
}

const Command* find_command(std::string_view name) {
  for (const Family& family : families()) {
    const auto found = std::ranges::find(family.commands, name, &Command::name);
    if (found != family.commands.end()) return &*found;
  }
  return nullptr;
}

Words command_names() {
  Words names;
  for (const Family& family : families()) {
    for (const Command& command : family.commands) names.emplace_back(command.name);
  }
  return names;
}

}  // namespace troupe::cli::shell
