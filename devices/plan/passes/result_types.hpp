#pragma once

#include <mutex>

#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {

/// Infers the result types of a functional graph whose parameter shapes change from call to call.
/// It is thread-safe.
class ResultTypes {
 public:
  /// One type for each result, or nothing if its shape depends on data.
  using Answer = std::vector<std::optional<TensorType>>;

  explicit ResultTypes(Graph graph) : graph_(std::move(graph)) {}

  /// Throws what a shape rule throws.
  Answer infer(std::span<const Operand> parameters, Device& host);

 private:
  void record(std::span<const Operand> parameters, Device& host);

  Graph graph_;
  std::mutex mutex_;
  std::optional<ShapeTrace> trace_;
  /// The results' types at the time of recording, and their symbols in the trace.
  Answer types_;
  std::vector<int> symbols_;
};

}  // namespace troupe
