#pragma once

#include <functional>
#include <variant>

#include "devices/ops/schema/operation.hpp"
#include "devices/ops/schema/rearrangement.hpp"
#include "troupe/op_schema.hpp"

namespace troupe {

/// How an op is executed. A device has one kernel for each of the families from `rearrange` to
/// `reduction`, and one for each op of `own_kernel`.
enum class Family {
  /// Parameters, constants, identities and variable ops, which are gone before a plan is made.
  structure,
  /// The planner computes it from its inputs' shapes and from constants.
  metadata,
  /// It returns its first input under another shape, without a copy.
  view,
  /// Transfers and collectives, which make a plan stop and wait for its step.
  exchange,
  /// If, Case and While, whose bodies the plan runs itself.
  control,
  rearrange,
  elementwise,
  reduction,
  own_kernel,
  /// Its outputs' shapes depend on its inputs' values, so one rule computes both, on the host.
  data_dependent,
  /// The application has registered it.
  custom,
};

/// The properties that passes ask about, so that they need no lists of op names.
enum class Trait : std::uint16_t {
  none = 0,
  /// It has side effects, so it is never folded, merged, pruned or reordered.
  stateful = 1U << 0U,
  collective = 1U << 1U,
  send = 1U << 2U,
  receive = 1U << 3U,
  /// It draws from its node's RandomStream.
  random = 1U << 4U,
  /// Each output is the input at the same position, even if that is a reference variable.
  identity = 1U << 5U,
  /// Its output has its first input's elements, and it checks nothing else about them.
  reshape = 1U << 6U,
  /// It picks each element from its second or third input.
  select = 1U << 7U,
  /// It reads only some rows of its first input, so the size of that input costs nothing.
  gather = 1U << 8U,
  /// If it mixes the rows of a batch, that shows in its outputs' shapes.
  row_wise = 1U << 9U,
  /// These two do not include the gradients.
  convolution = 1U << 10U,
  batch_norm = 1U << 11U,
  /// It is an internal op that a loaded or received graph may hold all the same, because it
  /// validates its inputs as a public op does.
  loadable = 1U << 12U,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

class Lowering;
using Tensors = std::vector<Tensor>;

/// Checks the inputs' shapes and returns the outputs' types. The op needs a kernel.
using ShapeRule = Types (*)(const Operation&);
/// Computes the outputs on the host.
using ValueRule = Tensors (*)(const Operation&);
/// Describes the op as strided copies.
using RearrangeRule = Rearrangement (*)(const Operation&);
/// Rewrites an op on variables as pure ops, and returns the outputs that are not references.
using LoweringRule = std::function<std::vector<Value>(Lowering&)>;

using OpRule = std::variant<std::monostate, ShapeRule, ValueRule, RearrangeRule, LoweringRule>;
/// Counts an op's multiply-adds, where they cost more than its memory traffic.
using CostModel = double (*)(const Operation&);

/// A row in a file's table of ops. docs/ops.md explains the notation of schemas:
///
///     Sum|Mean(input: T, axis: Tidx) -> output: T; T in numbers, keep_dims = false
///
/// The names of internal ops, which only the planner writes, start with an underscore.
struct OpRegistration {
  OpRegistration(std::string_view text, Family op_family, OpRule op_rule = {},
                 Trait op_traits = Trait::none, CostModel cost = nullptr);
  /// The family follows from the type of the rule: `own_kernel`, `data_dependent`, `rearrange` or
  /// `structure`.
  OpRegistration(std::string_view text, const OpRule& op_rule, Trait op_traits = Trait::none,
                 CostModel cost = nullptr);

  std::string schema;
  Family family;
  OpRule rule;
  Trait traits;
  CostModel multiply_adds;
};

using OpRegistrations = std::vector<OpRegistration>;

/// An op's parsed schema, and how all devices plan it.
struct OpDefinition : OpSchema {
  OpDefinition(OpSchema schema, const OpRegistration& registration);

  /// Whether it has any of `wanted`.
  bool has(Trait wanted) const {
    return (static_cast<unsigned>(traits) & static_cast<unsigned>(wanted)) != 0;
  }
  bool is_internal() const { return name.starts_with('_'); }

  /// Null if the op has no such attribute.
  const AttributeSpec* find_attribute(std::string_view attribute) const;
  bool knows_attribute(std::string_view attribute) const {
    return find_attribute(attribute) != nullptr;
  }
  /// Whether a loaded graph may give the op this attribute. Beyond the known ones, those are the
  /// dtypes and lengths of inputs that newer versions of TensorFlow may add.
  bool tolerates_attribute(std::string_view attribute, const Attribute& value) const;

  /// Throws InvalidArgument unless it can take `count` inputs.
  void require_inputs(std::size_t count) const;
  /// Also checks the types and values of the attributes that it knows.
  void check_node(const GraphNode& node) const;
  /// Throws InvalidArgument unless the inputs' dtypes fit the schema and the node's attributes.
  void check_dtypes(const Operation& op) const;

  /// Not for If, Case and While, whose bodies decide.
  int count_outputs(const Attributes& node_attributes, std::size_t input_count) const;
  /// The position of the output called `output`, or of its first tensor if it is a list.
  int first_output(const Attributes& node_attributes, std::string_view output) const;

  Family family;
  OpRule rule;
  Trait traits;
  CostModel multiply_adds;
  /// These counts are absent if there are lists.
  std::optional<int> fixed_inputs;
  std::optional<int> fixed_outputs;
};

}  // namespace troupe
