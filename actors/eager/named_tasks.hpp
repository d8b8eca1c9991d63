#pragma once

#include <set>
#include <string>

#include "messages/graph/graph.hpp"

namespace troupe {

/// The tasks that an op or a function names, spelt as by DeviceName::task_name.
struct NamedTasks {
  static NamedTasks in(const Graph& graph);
  /// Records the ends of a "Send" or a "Recv".
  void add_transfer(std::string_view op, const Attributes& attributes);

  /// Whether any of the tasks is another process.
  bool has_remote() const;

  /// The tasks that its nodes ask to run on.
  std::set<std::string> placements;
  /// The source and the destination of each of its sends and receives.
  std::set<std::pair<std::string, std::string>> transfers;
};

}  // namespace troupe
