#pragma once

#include "devices/plan/plan.hpp"
#include "devices/plan/program.hpp"

namespace troupe {

/// What all plans of one graph have in common, whatever its sizes.
struct Schedule {
  /// Without kernels, constants and offsets.
  Plan plan;
  /// By storage, the value that it holds.
  std::vector<Value> values;
  /// By instruction, its node, or -1 for an await.
  std::vector<int> nodes;
  /// By storage, the last instruction that needs it, or -1 if none does.
  std::vector<int> last_readers;
  /// By instruction, the storages in the arena that it is the last to need.
  std::vector<std::vector<int>> endings;
};

/// Gives each value of an optimised graph a storage, and each node an instruction.
Schedule schedule(const Graph& graph, const DevicePtr& device, const Nesting& nesting);

}  // namespace troupe
