#pragma once

#include <troupe/observer.hpp>

#include "shell/language/command_table.hpp"

// Collects the reports that the commands for observing actors show.
namespace troupe::cli::shell {

struct Process {
  /// The node's address. Empty for the shell's own process.
  std::string address;
  /// What follows the @ in the names of its actors: "here", a task's number or else its address.
  std::string label;
  /// The report is empty unless this is OK.
  Status status;
  NodeReport report;

  std::string name_of(std::uint64_t actor) const;
  /// As in "task 0 at 127.0.0.1:7460".
  std::string title() const;
};

/// Finds a process by "here", a task, its number or any address. It has no report yet.
Process process_named(const Session& session, const Word& word);
Words process_names(Session& session);

/// Reports of the processes that `words` name. Without any: of the shell, of its nodes, and of the
/// nodes on which those have sessions, such as a training job's workers.
std::vector<Process> collect_reports(Session& session, const std::vector<Word>& words);
/// Prints the processes that have not answered.
void print_failures(const std::vector<Process>& processes);

/// As in "12 s".
std::string age_text(std::chrono::nanoseconds age);

void top(const Request& request);

}  // namespace troupe::cli::shell
