#pragma once

#include "runtime/eager/execute.hpp"

namespace troupe {

/// A graph under construction, into which one thread records its ops.
class Trace {
 public:
  /// It starts with `inputs` parameters, and then one for each of `captures`.
  explicit Trace(int inputs, const std::vector<SlotPtr>& captures = {});

  /// Calls `body` on the inputs, with the thread's ops going here, and takes its results.
  void run(const CorePtr& core, Settings settings, const Body& body);
  /// Adds an op, or inlines a function. Returns symbols.
  Slots record(const Request& request, const Settings& settings);
  /// Adds a parameter for a variable, or for a value of an enclosing trace, unless it has one.
  Value capture(const SlotPtr& slot);

  Graph& graph() { return graph_; }
  const std::vector<SlotPtr>& captures() const { return captures_; }

 private:
  Value value_of(const SlotPtr& slot, const Settings& settings);
  std::vector<Value> inputs_of(const Request& request, const Settings& settings);
  SlotPtr symbol(Value value) const;
  Value add(GraphNode node);

  std::uint64_t id_;
  Graph graph_;
  /// Those of the inputs, and then of the captures.
  std::vector<Value> parameters_;
  std::vector<SlotPtr> captures_;
};

}  // namespace troupe
