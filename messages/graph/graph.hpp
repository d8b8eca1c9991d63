#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "messages/core/buffer.hpp"
#include "troupe/attributes.hpp"

namespace troupe {

/// One output of one node.
struct Value {
  int node = -1;
  int output = 0;

  friend auto operator<=>(const Value&, const Value&) = default;
};

struct GraphNode {
  std::string name;
  std::string op;
  std::vector<Value> inputs;
  Attributes attributes;
  /// The outputs' types, once the graph is specialised. Absent where they depend on data.
  std::optional<std::vector<TensorType>> types;
  /// The name of the device that it asks for, if any.
  std::string device;
  /// For each typed output, the symbol by which a ShapeTrace knows it, or `no_symbol` if it is the
  /// same for all input shapes. An empty list means `no_symbol` for all outputs.
  std::vector<int> symbols;
};

inline constexpr int no_symbol = -1;

/// A function's body. The nodes stand in an order in which they can run, which takes the place of
/// TensorFlow's control edges. Parameter i is the node "_Arg" whose attribute "index" is i.
struct Graph {
  std::vector<GraphNode> nodes;
  int parameters = 0;
  std::vector<Value> results;

  /// Appends `node` and returns its first output.
  Value add(GraphNode node);
  Value add_parameter(std::string name);
  Value add_constant(std::string name, const Tensor& value);

  /// The type of `value`, or null if it is not known.
  const TensorType* type(Value value) const;
  /// The tensor behind `value`, or null unless it is a constant.
  const Tensor* constant(Value value) const;
  /// Like `constant`, but it also accepts a shape constant.
  const Tensor* known(Value value) const;
  int symbol(Value value) const;
};

inline constexpr std::string_view parameter_op = "_Arg";
/// A constant that follows from the inputs' shapes. Other shapes give it another value, so a pass
/// that builds it into a node has to say so.
inline constexpr std::string_view shape_constant_op = "_ShapeConst";

/// The position of a parameter node.
int parameter_index(const GraphNode& node);

/// Visits the nodes of `graph`, and those of the graphs among their attributes, at any depth.
void for_each_node(const Graph& graph, const std::function<void(const GraphNode&)>& visit);

/// As in "node 'dense/MatMul' (MatMul)", for errors.
std::string describe(const GraphNode& node);

}  // namespace troupe
