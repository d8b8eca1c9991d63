#pragma once

#include <set>
#include <string>

#include "messages/graph.hpp"

// Which tasks names and graphs speak of. Tasks are spelt as by DeviceName::task_name.
namespace troupe {

/// The task that the name of a device gives, or nothing.
std::string task_of(std::string_view device);
/// The name as a node knows it: its type and index alone.
std::string without_task(std::string_view device);

/// The tasks that an op or a function names.
struct NamedTasks {
  static NamedTasks in(const Graph& graph);
  /// Notes the ends of a "Send" or a "Recv".
  void add_transfer(std::string_view op, const Attributes& attributes);

  /// Whether any is another process.
  bool has_remote() const;

  /// Those that its nodes ask to run on.
  std::set<std::string> places;
  /// The source and the destination of each of its sends and receives.
  std::set<std::pair<std::string, std::string>> transfers;
};

}  // namespace troupe
