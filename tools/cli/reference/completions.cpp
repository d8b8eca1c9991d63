#include <fmt/core.h>

#include <algorithm>

#include "reference/command_specs.hpp"
#include "shell/syntax/diagnostic.hpp"

namespace troupe::cli {
namespace {

using shell::joined;
using shell::Words;

/// The script finds the command by following the words, and leaves file names to bash.
constexpr std::string_view bash_frame = R"(_troupe() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command=troupe each words='' flags=''
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=''
  for each in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $each" in
      {}) command+=" $each" ;;
    esac
  done
  case "$command $previous" in
{}    *)
      case $command in
{}      esac
      [[ $word == -* ]] && words=$flags
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _troupe troupe
)";

std::string bash(const CommandSpecs& specs) {
  Words paths;
  std::string after_flags;
  std::string after_commands;
  for (const CommandSpec& command : specs) {
    if (&command != specs.data()) paths.push_back("'" + command.path + "'");
    Words words;
    Words flags;
    for (const auto& [name, summary] : command.subcommands) words.push_back(name);
    for (const FlagSpec& flag : command.flags) {
      if (flag.is_positional()) {
        words.insert(words.end(), flag.choices.begin(), flag.choices.end());
        continue;
      }
      flags.push_back(flag.name);
      if (flag.choices.empty()) continue;
      after_flags += fmt::format("    '{} {}') words='{}' ;;\n", command.path, flag.name,
                                 joined(flag.choices, " "));
    }
    after_commands += fmt::format("        '{}') words='{}' flags='{}' ;;\n", command.path,
                                  joined(words, " "), joined(flags, " "));
  }
  return fmt::format(bash_frame, joined(paths, " | "), after_flags, after_commands);
}

std::string fish_quoted(std::string_view text) {
  return "'" + escaped(text, "'\\") + "'";
}

/// The condition that the words so far have named `command`, and none of its subcommands.
std::string fish_condition(const CommandSpec& command) {
  Words tests;
  for (std::size_t space = command.path.find(' '); space != std::string::npos;) {
    const std::size_t next = command.path.find(' ', space + 1);
    tests.push_back("__fish_seen_subcommand_from " +
                    command.path.substr(space + 1, next - space - 1));
    space = next;
  }
  Words below;
  for (const auto& [name, summary] : command.subcommands) below.push_back(name);
  if (!below.empty()) tests.push_back("not __fish_seen_subcommand_from " + joined(below, " "));
  return fish_quoted(joined(tests, "; and "));
}

std::string fish(const CommandSpecs& specs) {
  std::string text;
  for (const CommandSpec& command : specs) {
    const std::string start = "complete -c troupe -n " + fish_condition(command);
    for (const auto& [name, summary] : command.subcommands) {
      text += fmt::format("{} -f -a {} -d {}\n", start, name, fish_quoted(summary));
    }
    for (const FlagSpec& flag : command.flags) {
      if (flag.is_positional() && flag.choices.empty()) continue;
      text += start;
      if (flag.name.starts_with("--")) {
        text += " -l " + flag.name.substr(2);
      } else if (flag.name.starts_with('-')) {
        text += " -s " + flag.name.substr(1);
      }
      if (!flag.value.empty()) text += flag.takes_file() ? " -r" : " -x";
      if (!flag.choices.empty()) text += " -a " + fish_quoted(joined(flag.choices, " "));
      text += " -d " + fish_quoted(flag.help) + "\n";
    }
  }
  return text;
}

std::string zsh_function(std::string path) {
  std::ranges::replace(path, ' ', '_');
  return "_" + path;
}

std::string zsh_quoted(std::string_view text) {
  return '"' + escaped(text, "\"\\`$") + '"';
}

std::string zsh_specification(const FlagSpec& flag) {
  std::string action = flag.takes_file() ? "_files" : " ";
  if (flag.value.starts_with("KEY=")) action = "{compset -P '*='; _files}";
  if (!flag.choices.empty()) action = "(" + joined(flag.choices, " ") + ")";
  const std::string repetition = flag.repeats ? "*" : "";
  if (flag.is_positional()) return fmt::format("{}:{}:{}", repetition, flag.name, action);
  const bool takes_sign = !flag.value.empty() && flag.name.starts_with("--");
  return fmt::format("{}{}{}[{}]{}", repetition, flag.name, takes_sign ? "=" : "",
                     escaped(flag.help, "[]:"),
                     flag.value.empty() ? "" : ":" + escaped(flag.value, ":") + ":" + action);
}

constexpr std::string_view zsh_dispatch = R"( '1:command:->command' '*::argument:->argument'
  local -a below=({0})
  case $state in
    command) _describe command below ;;
    argument) (($+functions[{1}_$words[1]])) && {1}_$words[1] ;;
  esac)";

std::string zsh(const CommandSpecs& specs) {
  std::string text = "#compdef troupe\n";
  for (const CommandSpec& command : specs) {
    const std::string function = zsh_function(command.path);
    text += fmt::format(
        "\n{}() {{\n  local context state state_descr line\n  local -A opt_args\n"
        "  _arguments",
        function);
    for (const FlagSpec& flag : command.flags) {
      text += " \\\n    " + zsh_quoted(zsh_specification(flag));
    }
    Words below;
    for (const auto& [name, summary] : command.subcommands) {
      below.push_back(zsh_quoted(fmt::format("{}:{}", name, summary)));
    }
    if (!below.empty()) text += fmt::format(zsh_dispatch, joined(below, " "), function);
    text += "\n}\n";
  }
  return text + "\n_troupe \"$@\"\n";
}

}  // namespace

std::string completion_script(const CommandSpecs& specs, const std::string& shell) {
  if (shell == "bash") return bash(specs);
  return shell == "fish" ? fish(specs) : zsh(specs);
}

}  // namespace troupe::cli
