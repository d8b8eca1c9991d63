#pragma once

#include "devices/plan/passes/result_types.hpp"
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
    /// The positions of its inputs among those of the whole, which `type_hints` follow.
    std::vector<int> inputs;
    /// The positions of its outputs among those of the whole.
    std::vector<int> outputs;
  };

  /// For a function whose inputs are ready, whatever their shapes. Ops on variables run where those
  /// are, and nodes that name no task on `target`.
  static std::shared_ptr<const Cut> of(const Request& request, const std::string& target,
                                       const Dispatcher& dispatcher);

  /// For each value that crosses, what tells its receivers its type in this call. They then get
  /// plans as good as if the values were their own.
  std::vector<Tensor> type_hints(const Request& request, Device& host) const;

  std::vector<Piece> pieces;
  /// The source and the destination of each value that crosses.
  std::set<std::pair<std::string, std::string>> crossings;
  /// How many values cross.
  std::size_t values = 0;
  /// Of those values, or null if they cannot be known.
  std::unique_ptr<ResultTypes> types;
  /// The inputs of the whole that `types` takes.
  std::vector<int> typed_inputs;
};

/// The attributes of the joint transfer called `name`.
Attributes joint_transfer(const std::string& source, const std::string& destination,
                          std::string name);

}  // namespace troupe
