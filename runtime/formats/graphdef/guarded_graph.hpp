#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "messages/graph/graph.hpp"

namespace troupe {

/// The condition under which something is alive. In TensorFlow 1, a Switch kills one of its
/// outputs, a node with a dead input is dead, and a Merge is alive if any input is.
enum class Guard : int { always, never };

/// A tensor that exists only if its guard holds. Otherwise its value is a dummy.
struct GuardedValue {
  Value value;
  Guard guard = Guard::always;
};

/// A graph under construction whose nodes have guards. Each guard is also a boolean in the graph,
/// and each run of nodes with one guard ends up in an If on that.
class GuardedGraph {
 public:
  GuardedGraph();

  const GraphNode& node(Value value) const { return graph_.nodes[value.node]; }
  Value add_parameter(std::string name);
  Value add_constant(const Tensor& value);
  /// Leaves the node out if it never runs.
  Value add(GraphNode node, Guard guard = Guard::always);
  /// The value of a boolean constant.
  std::optional<bool> known_truth(Value value) const;

  /// The guard that holds where `outer` does and `predicate` equals `side`.
  Guard when(Guard outer, Value predicate, bool side);
  /// One guard within `outer` for each value of `index`. The last takes all that are out of range.
  std::vector<Guard> cases(Guard outer, Value index, int count);
  Guard both(Guard a, Guard b);
  Guard either(Guard a, Guard b);
  Value holds(Guard guard) const { return condition(guard).holds; }

  /// The first input that is alive, and its index.
  std::vector<GuardedValue> merge(const std::string& name, std::span<const GuardedValue> inputs);

  Graph finish(std::vector<Value> results) &&;

 private:
  /// Guards form a tree, so that the two sides of a Switch are known to add up to their parent.
  struct Condition {
    Guard outer = Guard::always;
    Value predicate;
    Value holds;
  };

  const Condition& condition(Guard guard) const { return conditions_[static_cast<int>(guard)]; }
  /// False may also mean that it would take too long to tell.
  bool implies(Guard inner, Guard outer) const;
  Value choose(const std::string& name, Guard guard, Value if_true, Value if_false);

  Graph graph_;
  /// The guard of each node.
  std::vector<Guard> guards_;
  std::vector<Condition> conditions_;
  std::map<std::tuple<Guard, Value, bool>, Guard> known_;
  std::map<std::tuple<Guard, Value, int>, Value> comparisons_;
};

/// A graph that returns one of its parameters.
GraphPtr pick_parameter(int parameters, int picked);

}  // namespace troupe
