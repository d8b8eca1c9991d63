#pragma once

#include <mutex>

#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {

/// Infers the types of a pure graph's results, for parameters whose shapes change from call to
/// call. Any thread may use it.
class ResultTypes {
 public:
  /// Each is absent if it depends on data.
  using Answer = std::vector<std::optional<TensorType>>;

  explicit ResultTypes(Graph graph) : graph_(std::move(graph)) {}

  /// Throws what a shape rule throws.
  Answer infer(std::span<const Operand> parameters, Device& host);

 private:
  void record(std::span<const Operand> parameters, Device& host);

  Graph graph_;
  std::mutex mutex_;
  std::optional<ShapeTrace> trace_;
  /// As the trace has recorded them.
  Answer types_;
  std::vector<int> symbols_;
};

}  // namespace troupe
