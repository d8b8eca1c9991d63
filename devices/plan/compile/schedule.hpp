#pragma once

#include "devices/plan/compile/plan.hpp"
#include "devices/plan/compile/program.hpp"

namespace troupe {

/// What all plans of one graph have in common, whatever its sizes.
struct Schedule {
  std::vector<Plan::Storage> storages;
  std::vector<Plan::Instruction> instructions;
  std::vector<int> parameters;
  std::vector<Plan::Slot> results;

  /// Those of the graph's own sizes, and the symbols that give them for others.
  Types types;
  std::vector<int> type_symbols;
  std::vector<Tensor> shape_constants;
  std::vector<int> shape_constant_symbols;

  /// By storage, the last instruction that needs it, or -1 if none does.
  std::vector<int> last_readers;
  /// By instruction, the storages in the arena that it is the last to need.
  std::vector<std::vector<int>> endings;
  /// By instruction, the first that needs the same kernel. A model's layers repeat each other.
  std::vector<int> first_alike;
};

/// Gives each value of an optimised graph a storage, and each node an instruction.
Schedule schedule(const Graph& graph, const DevicePtr& device, const Nesting& nesting);

}  // namespace troupe
