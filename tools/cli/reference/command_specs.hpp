#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

// The man page and the completion scripts, which follow from the command line's own definition.
namespace troupe::cli {

struct FlagSpec {
  /// The name with its dashes, unless the argument is positional.
  std::string name;
  /// The placeholder of the flag's value. Empty if it takes none.
  std::string value;
  std::string help;
  std::vector<std::string> choices;
  bool is_required = false;
  bool repeats = false;

  bool is_positional() const { return !name.starts_with('-'); }
  bool takes_file() const;
};

struct CommandSpec {
  /// As in "troupe bench model".
  std::string path;
  std::string summary;
  std::vector<FlagSpec> flags;
  /// The names and summaries of its direct subcommands.
  std::vector<std::pair<std::string, std::string>> subcommands;
};

/// The program and then all its commands, without what `--help` hides.
using CommandSpecs = std::vector<CommandSpec>;
CommandSpecs spec_of(const CLI::App& program);

std::string man_page(const CommandSpecs& specs);
/// `shell` is bash, fish or zsh.
std::string completion_script(const CommandSpecs& specs, const std::string& shell);

/// `text` with a backslash before each character of `special`.
std::string escaped(std::string_view text, std::string_view special);

}  // namespace troupe::cli
