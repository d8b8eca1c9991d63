#pragma once

#include "devices/plan/compile/plan.hpp"
#include "devices/plan/compile/program.hpp"

namespace troupe {

/// What all plans of one graph have in common, whatever its sizes.
struct Schedule {
  std::vector<Plan::Storage> storages;
  std::vector<Plan::Instruction> instructions;
  std::vector<int> parameters;
  std::vector<Plan::StorageRef> results;

  /// The types and shape constants for the graph's current sizes, and their symbols in the trace.
  Types types;
  std::vector<int> type_symbols;
  std::vector<Tensor> shape_constants;
  std::vector<int> shape_constant_symbols;

  /// By storage, the last instruction that needs it, or -1 if none does.
  std::vector<int> last_readers;
  /// By instruction, the arena storages that are dead after it.
  std::vector<std::vector<int>> arena_releases;
  /// By instruction, the first instruction with an identical kernel. A model's layers repeat, so
  /// they can share kernels.
  std::vector<int> first_same_kernel;
};

/// Gives each value of an optimised graph a storage, and each node an instruction.
Schedule schedule(const Graph& graph, const DevicePtr& device, const Nesting& nesting);

}  // namespace troupe
