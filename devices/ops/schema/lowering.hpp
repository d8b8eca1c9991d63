#pragma once

#include <map>
#include <set>

#include "devices/ops/schema/registry.hpp"

// Ops with state have no kernels. `functionalize` rewrites each as pure ops on its variables'
// values.
namespace troupe {

/// Stands in for the value of a variable that has none. Only reading it is an error.
Tensor no_value();
bool is_no_value(const TensorType& type);

/// What a handle stands for. In a graph that is being functionalized, every handle is a VarHandleOp
/// whose name is its variable's.
enum class HandleKind : std::uint8_t { resource, reference, table };
std::optional<HandleKind> handle_kind(const GraphNode& node);

/// The variables' values at the node that functionalization has reached.
struct VariableStates {
  std::map<std::string, Value> current;
  /// The variables whose first value is a parameter, in the parameters' order.
  std::vector<std::string> reads;
  std::set<std::string> writes;
};

/// Builds the pure ops that replace one node. The node's inputs are already in the new graph.
class Lowering {
 public:
  Lowering(GraphNode node, Graph& graph, VariableStates& states)
      : node_(std::move(node)), graph_(&graph), states_(&states) {}

  GraphNode& node() { return node_; }
  Graph& graph() { return *graph_; }
  const Attributes& attributes() const { return node_.attributes; }
  /// The attribute's value, or else its default in the op's schema.
  template <class T>
  T attribute(std::string_view name) const {
    return Operation(node_, std::vector<Operand>()).attribute<T>(name);
  }
  Value input(int index) const { return node_.inputs.at(index); }

  /// Adds a node under the name of the original one, which is the name that errors report.
  Value emit(std::string op, std::vector<Value> inputs, Attributes attributes = {});
  /// Adds the handle that this node declares.
  Value declare(HandleKind kind);

  /// The handle behind an input. Throws unless it is a variable's.
  GraphNode variable(int index) const;
  /// The value of the variable behind an input. The plan fails if it has none.
  Value read(int index);
  void write(int index, Value value) { write(variable(index).name, value); }
  /// Replaces the references among the inputs, from `first` on, by their values at this point.
  void read_references(int first = 0);

  /// A variable's value, which may be `no_value()`.
  Value peek(const std::string& name, const std::string& device = {});
  void write(const std::string& name, Value value);
  /// Keeps the writes to a temporary variable from being committed when the call ends.
  void discard(const std::string& name) { states_->writes.erase(name); }

 private:
  GraphNode node_;
  Graph* graph_;
  VariableStates* states_;
};

/// The number of leading inputs that are handles of variables or tables.
int count_handles(const OpDefinition& op);

/// Whether the op updates a reference variable, and returns that reference.
bool returns_updated_reference(const OpDefinition& op);

}  // namespace troupe
