#pragma once

#include "runtime/eager/execute.hpp"

namespace troupe {

/// A graph under construction, into which one thread records its ops.
class Trace {
 public:
  /// It starts with `inputs` parameters, and then one for each of `captures`.
  explicit Trace(int inputs, const std::vector<HandleDataPtr>& captures = {});

  /// Calls `body` on the inputs, with the thread's ops going here, and takes its results.
  void run(const ContextImplPtr& context, ResolvedOptions options, const Body& body);
  /// Adds an op, or inlines a function. Returns symbols.
  HandleDataList record(const EagerOperation& operation, const ResolvedOptions& options);
  /// Adds a parameter for a variable, or for a value of an enclosing trace, unless it has one.
  Value capture(const HandleDataPtr& data);

  Graph& graph() { return graph_; }
  const std::vector<HandleDataPtr>& captures() const { return captures_; }

 private:
  Value value_of(const HandleDataPtr& data, const ResolvedOptions& options);
  std::vector<Value> inputs_of(const EagerOperation& operation, const ResolvedOptions& options);
  HandleDataPtr symbol(Value value) const;
  Value add(GraphNode node);

  std::uint64_t id_;
  Graph graph_;
  /// The parameters for the inputs, and then for the captures.
  std::vector<Value> parameters_;
  std::vector<HandleDataPtr> captures_;
};

}  // namespace troupe
