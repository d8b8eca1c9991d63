#pragma once

#include "devices/ops/schema/operation.hpp"
#include "devices/shapes/partial_shapes.hpp"
#include "messages/support/function_ref.hpp"

namespace troupe::inference {

/// What is known of a tensor before its graph runs.
struct StaticTensor {
  DType dtype = DType::invalid;
  PartialShape shape;
  /// For a handle, the shape of its variable, or of the elements of its list or table.
  PartialShape contents;
  /// Whether it is a TensorArray whose elements share one shape, which ops then take from
  /// `contents`.
  bool is_uniform = false;
  /// For a vector of sizes, those that are known even if the others are not.
  PartialShape listed;
  /// Whether `listed` comes straight from a Shape op. TensorFlow picks single sizes from no other.
  bool is_measured = false;
  /// Set by an op that knows its value from shapes alone, and by whoever evaluates constants.
  std::optional<Tensor> value;
};

/// Returns the value of the input at a position, or null if it is not a small constant.
using ConstantSource = FunctionRef<const Tensor*(int)>;

/// A node as the rules for partial shapes see it. It borrows all that it is given.
class Context {
 public:
  Context(const GraphNode& node, std::vector<const StaticTensor*> inputs, ConstantSource constants,
          std::span<StaticTensor> outputs);

  const GraphNode& node() const { return operation_.node(); }
  const std::string& op() const { return operation_.op(); }
  const Attributes& attributes() const { return operation_.attributes(); }
  /// See Operation::attribute.
  template <class T>
  T attribute(std::string_view name) const {
    return operation_.attribute<T>(name);
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const StaticTensor& input(int index) const { return *inputs_[checked(index)]; }
  const PartialShape& shape(int index) const { return shapes_[checked(index)]; }
  Ints dims(int index, std::int64_t rank) const { return with_rank(shape(index), rank); }
  /// Notes what the op itself implies about an input. Only this context sees it.
  void refine(int index, const PartialShape& implied);

  const Tensor* constant(int index) const { return constants_(checked(index)); }
  /// The value of an input of integers, flattened, if it is constant.
  std::optional<Ints> ints(int index) const;
  /// Likewise, for an input of one element.
  std::optional<std::int64_t> integer(int index) const;
  /// The shape that a vector of sizes stands for.
  PartialShape shape_value(int index) const;

  int output_count() const { return static_cast<int>(outputs_.size()); }
  StaticTensor& output(int index = 0);
  void set(PartialShape shape) { output().shape = std::move(shape); }
  void set_all(const PartialShape& shape);

 private:
  int checked(int index) const;

  Operation operation_;
  std::vector<const StaticTensor*> inputs_;
  std::vector<PartialShape> shapes_;
  ConstantSource constants_;
  std::span<StaticTensor> outputs_;
};

using Rule = void (*)(Context&);

/// A row in a file's table of rules. The signature is applied first, and either may be left out.
struct RuleRegistration {
  /// Separated by spaces.
  std::string_view ops;
  /// signature.hpp explains the notation.
  std::string_view signature;
  Rule rule = nullptr;
};

using RuleRegistrations = std::vector<RuleRegistration>;

}  // namespace troupe::inference
