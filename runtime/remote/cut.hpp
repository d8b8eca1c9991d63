#pragma once

#include "runtime/eager/request.hpp"
#include "runtime/function_table.hpp"

namespace troupe {

/// A function, cut between the tasks that it runs on. Where a value crosses, one piece has a joint
/// "_Send" and the other a joint "_Recv". Pieces keep the graph's order and sends never wait, so
/// they cannot deadlock.
struct Cut {
  struct Piece {
    std::string task;
    DefinitionPtr function;
    /// The positions of its inputs and outputs among those of the whole.
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  /// For a function whose inputs are ready. Ops on variables run where those are, and nodes that
  /// name no task on `target`.
  static std::shared_ptr<const Cut> of(const Request& request, const std::string& target,
                                       const Dispatcher& dispatcher);

  std::vector<Piece> pieces;
  /// The source and the destination of each value that crosses.
  std::set<std::pair<std::string, std::string>> crossings;
};

/// The attributes of the joint transfer called `name`.
Attributes joint_transfer(const std::string& source, const std::string& destination,
                          std::string name);

}  // namespace troupe
