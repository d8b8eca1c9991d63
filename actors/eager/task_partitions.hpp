#pragma once

#include "actors/eager/operation.hpp"
#include "devices/plan/passes/result_types.hpp"

namespace troupe {

/// A function, split between the tasks that it runs on. Each task splits its partition again
/// between its own devices.
struct TaskPartitions {
  struct Partition {
    std::string task;
    FunctionDefPtr function;
    /// The positions of its inputs among the function's inputs, followed by the type hints.
    std::vector<int> inputs;
    /// The positions of its outputs among the function's outputs.
    std::vector<int> outputs;
  };

  /// Splits a function whose inputs are ready, whatever their shapes, or finds that in its cache.
  static std::shared_ptr<const TaskPartitions> of(const EagerOperation& call,
                                                  const std::string& default_task,
                                                  const std::weak_ptr<KernelCache>& kernels);

  /// For each value that crosses tasks, a tensor that tells its receivers its type in this call.
  /// They then get plans as good as if they had computed the values themselves.
  HandleDataList type_hints(const EagerOperation& call, Device& host) const;

  std::vector<Partition> partitions;
  /// The pairs of tasks from and to which values are sent.
  std::set<std::pair<std::string, std::string>> transfers;
  std::size_t crossing_values = 0;
  /// Infers the types of the values that cross. It is null if they cannot be known.
  std::unique_ptr<ResultTypes> types;
  /// The function's inputs that `types` takes.
  std::vector<int> typed_inputs;
};

}  // namespace troupe
