#include "devices/shapes/stand_ins.hpp"

#include <array>

#include "devices/ops/schema/registry.hpp"

namespace troupe::inference {
namespace {

/// The stand-ins of one run. Each unknown size is `step` more than the one before.
struct Trial {
  std::int64_t first;
  std::int64_t step;
};

// Both must succeed. They have many divisors, for the ops that cut an axis into blocks.
constexpr std::array large_trials{Trial{240, 0}, Trial{720, 0}};
// These expose what the large ones would take for constant: the lesser of two sizes, broadcasting,
// and the difference between two sizes. An op may well refuse them.
constexpr std::array edge_trials{Trial{1, 0}, Trial{2, 0}, Trial{120, 120}, Trial{480, -24}};

using PartialShapes = std::vector<PartialShape>;

std::vector<Operand> operands_for(const Context& context, Trial trial) {
  std::vector<Operand> operands;
  for (int i = 0; i < context.input_count(); ++i) {
    Ints dims = context.shape(i).dims.value();
    for (std::int64_t& size : dims) {
      if (size < 0) size = std::exchange(trial.first, trial.first + trial.step);
    }
    operands.push_back({{context.input(i).dtype, Shape(dims)}});
  }
  return operands;
}

/// Evaluates only the constants that the rule asks for.
std::optional<Types> types_for(const Context& context, std::vector<Operand> operands) {
  while (true) {
    try {
      const Operation operation(context.node(), operands);
      operation.definition().check_dtypes(operation);
      return infer_types(operation);
    } catch (const ValueNeeded& needed) {
      const Tensor* value = needed.input < 0 ? nullptr : context.constant(needed.input);
      if (value == nullptr || operands.at(needed.input).constant != nullptr) return {};
      operands[needed.input] = {type_of(*value), value};
    }
  }
}

/// Returns whether the rule accepted the stand-ins.
bool try_stand_ins(const Context& context, Trial trial, PartialShapes& agreed) {
  std::optional<Types> types;
  const Status status =
      catch_status([&] { types = types_for(context, operands_for(context, trial)); });
  if (!status.ok() || !types || std::ssize(*types) != context.output_count()) return false;
  for (std::size_t i = 0; i < types->size(); ++i) {
    const PartialShape shape{Ints((*types)[i].shape.begin(), (*types)[i].shape.end())};
    if (i == agreed.size()) agreed.push_back(shape);
    agreed[i] = common_shape(agreed[i], shape);
  }
  return true;
}

bool has_shape_rule(const GraphNode& node) {
  const OpDefinition* op = find_op(node.op);
  return op != nullptr && catch_status([&] { op->check_node(node); }).ok() &&
         (std::holds_alternative<ShapeRule>(op->rule) ||
          std::holds_alternative<RearrangeRule>(op->rule));
}

}  // namespace

PartialShape common_shape(const PartialShape& a, const PartialShape& b) {
  if (!a.dims || rank_of(a) != rank_of(b)) return {};
  Ints dims = *a.dims;
  std::ranges::transform(dims, *b.dims, dims.begin(),
                         [](auto x, auto y) { return x == y ? x : unknown; });
  return {dims};
}

void by_stand_ins(Context& context) {
  bool has_unknown_sizes = false;
  for (int i = 0; i < context.input_count(); ++i) {
    if (!context.shape(i).dims) return;
    has_unknown_sizes |= !is_fully_known(context.shape(i));
  }
  PartialShapes agreed;
  if (!has_shape_rule(context.node()) || !try_stand_ins(context, large_trials[0], agreed)) return;
  if (has_unknown_sizes) {
    if (!try_stand_ins(context, large_trials[1], agreed)) return;
    for (const Trial trial : edge_trials) try_stand_ins(context, trial, agreed);
  }
  for (int i = 0; i < context.output_count(); ++i) {
    context.output(i).shape = merge_shapes(context.output(i).shape, agreed[i]);
  }
}

}  // namespace troupe::inference
