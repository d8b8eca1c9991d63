#pragma once

#include "shell/language/session.hpp"

namespace troupe::cli::shell {

/// A statement, or the part of it that follows commands such as `time`.
struct Line {
  std::string_view text;
  std::size_t start = 0;
  bool is_async = false;
  /// How many commands, such as `time`, come before it.
  int depth = 0;
};

struct Word {
  std::string text;
  Span span;
};

/// What a command is given.
struct Request {
  Session& session;
  /// What follows the command's name: split at spaces, commas and brackets, and as raw text.
  std::vector<Word> words;
  Line rest;
};

struct Command {
  static constexpr std::size_t any = -1;

  std::string_view name;
  /// The arguments as `help` shows them. For a command that runs another, they contain "STATEMENT".
  std::string_view arguments;
  std::string_view summary;
  void (*run)(const Request&) = nullptr;
  std::size_t min_words = 0;
  std::size_t max_words = 0;
  /// The words to offer for completion.
  Words (*choices)(Session&) = nullptr;

  bool takes_statement() const { return arguments.find("STATEMENT") != std::string_view::npos; }
  std::string usage() const;
};

/// Commands that belong together, in one file. Help, completion and the man page all follow from
/// the list of categories.
struct CommandCategory {
  std::string_view title;
  std::vector<Command> commands;
};

CommandCategory actor_commands();
CommandCategory cluster_commands();
CommandCategory job_commands();
CommandCategory measuring_commands();
CommandCategory session_commands();

const std::vector<CommandCategory>& command_categories();
/// Null if there is none.
const Command* find_command(std::string_view name);
Words command_names();

void help(const Request& request);
Words help_topics(Session& session);

}  // namespace troupe::cli::shell
