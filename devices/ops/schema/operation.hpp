#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "messages/graph/graph.hpp"

namespace troupe {

using Types = std::vector<TensorType>;

struct Operand {
  TensorType type;
  /// Null unless the value is known before the plan runs.
  const Tensor* constant = nullptr;
  /// Identifies the value in a ShapeTrace. See GraphNode::symbols.
  int symbol = no_symbol;
};

struct OpDefinition;

/// Thrown by a shape rule that needs a value which only exists at run time.
struct ValueNeeded : std::exception {
  explicit ValueNeeded(int index = -1) : input(index) {}

  /// -1 if no input's value would help.
  int input;
};

/// A node as shape rules and kernel factories see it. It borrows the node and the constants.
class Operation {
 public:
  Operation(const GraphNode& node, std::vector<Operand> inputs);
  /// `node`'s inputs must have known types in `graph`.
  Operation(const GraphNode& node, const Graph& graph);

  const GraphNode& node() const { return *node_; }
  const std::string& op() const { return node_->op; }
  /// Throws Unimplemented for an op that Troupe does not know.
  const OpDefinition& definition() const;
  const Attributes& attributes() const { return node_->attributes; }
  /// The attribute's value, or else its default in the op's schema. An op that does not have the
  /// attribute gets `T{}`, so that the versions of an op can share their code.
  template <class T>
  T attribute(std::string_view name) const {
    if (attributes().has(name)) return attributes().get<T>(name);
    const Attribute* value = default_of(name);
    return value != nullptr ? std::get<T>(*value) : T{};
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Operand& operand(int index) const {
    if (index < 0 || index >= input_count()) refuse_input_count();
    return inputs_[index];
  }
  const TensorType& input(int index) const { return operand(index).type; }
  Types input_types() const;
  const Shape& shape(int index) const { return input(index).shape; }
  DType dtype(int index) const { return input(index).dtype; }
  const Tensor* constant(int index) const { return operand(index).constant; }

  /// Throws ValueNeeded unless the input is constant.
  const Tensor& value(int index) const;
  /// The value of an int32 or int64 input, flattened.
  Ints ints(int index) const;
  /// The value of an int32 or int64 input of one element.
  std::int64_t integer(int index) const;
  /// The value of an int32 or int64 input that lists dimensions.
  Shape shape_value(int index) const;

  /// The types that the shape rule returned. Only kernel factories may call this.
  const Types& outputs() const { return outputs_ ? *outputs_ : node_->types.value(); }
  /// Overrides the node's own output types.
  void set_outputs(Types outputs) { outputs_ = std::move(outputs); }
  const TensorType& output(int index = 0) const { return outputs().at(index); }

  void require_rank(int index, int rank) const;
  void require_type(int index, const TensorType& type) const;
  void require_index_dtype(int index) const;
  /// Throws unless the inputs from `first` up to `last` have one dtype, which it returns.
  DType common_dtype(int first, int last) const;

 private:
  friend double estimate_work(const Operation& operation);

  [[noreturn]] void refuse_input_count() const;
  const Attribute* default_of(std::string_view name) const;

  const GraphNode* node_;
  std::vector<Operand> inputs_;
  std::optional<Types> outputs_;
  // These are cached, because both the planner and the device ask for them.
  mutable const OpDefinition* definition_ = nullptr;
  mutable std::optional<double> work_;
};

/// Turns an axis that may count from the end into one that counts from the start.
int resolve_axis(std::int64_t axis, int rank);

/// An int32 or int64 tensor of `values`.
Tensor index_tensor(const Ints& values, DType dtype, const Shape& shape);
/// An int32 or int64 vector of `values`.
Tensor index_tensor(const Ints& values, DType dtype);

}  // namespace troupe
