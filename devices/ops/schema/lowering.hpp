#pragma once

#include <functional>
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

/// The variables, as far as a graph has been functionalized.
struct VariableStates {
  std::map<std::string, Value> current;
  /// Those whose first value is a parameter, in the parameters' order.
  std::vector<std::string> reads;
  std::set<std::string> writes;
};

/// One node, with its inputs in the graph that its replacement goes to.
class Lowering {
 public:
  Lowering(GraphNode node, Graph& graph, VariableStates& states)
      : node_(std::move(node)), graph_(&graph), states_(&states) {}

  GraphNode& node() { return node_; }
  Graph& graph() { return *graph_; }
  const Attributes& attributes() const { return node_.attributes; }
  Value input(int index) const { return node_.inputs.at(index); }

  /// Adds a node that errors will know by this one's name.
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
  /// Makes what has been written to a variable end with the call.
  void discard(const std::string& name) { states_->writes.erase(name); }

 private:
  GraphNode node_;
  Graph* graph_;
  VariableStates* states_;
};

struct StatefulOp {
  enum class Effect : std::uint8_t {
    none,
    writes,
    /// It writes, and its one output, if it has any, is its first input again.
    updates,
  };

  std::string name;
  Arity arity;
  /// How many of its first inputs are handles.
  int handles = 1;
  Effect effect = Effect::none;
  /// Returns its outputs, unless it updates.
  std::function<std::vector<Value>(Lowering&)> lower;
  std::vector<std::string_view> attributes;
  std::vector<OutputName> outputs;
};

using StatefulOps = std::vector<StatefulOp>;

StatefulOps optimizer_lowerings();
StatefulOps table_lowerings();
StatefulOps variable_lowerings();

/// Null for any other op.
const StatefulOp* find_stateful_op(std::string_view name);

}  // namespace troupe
