#include "devices/shapes/stand_ins.hpp"

#include "devices/ops/schema/registry.hpp"

namespace troupe::inference {
namespace {

// They have many divisors, for the ops that cut an axis into blocks.
constexpr std::int64_t large_size = 240;
constexpr std::int64_t larger_size = 720;
constexpr std::int64_t huge_size = 720720;
constexpr int max_unknown_sizes = 16;

/// The stand-ins of one run: `size` for each unknown size but the one at the position `enlarged`.
struct Trial {
  std::int64_t size;
  int enlarged = -1;
  std::int64_t enlarged_size = 0;
};

using PartialShapes = std::vector<PartialShape>;

std::vector<Operand> operands_for(const Context& context, Trial trial) {
  std::vector<Operand> operands;
  int position = 0;
  for (int i = 0; i < context.input_count(); ++i) {
    Ints dims = context.shape(i).dims.value();
    for (std::int64_t& size : dims) {
      if (size < 0) size = position++ == trial.enlarged ? trial.enlarged_size : trial.size;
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
  int open = 0;
  for (int i = 0; i < context.input_count(); ++i) {
    if (!context.shape(i).dims) return;
    open += static_cast<int>(std::ranges::count(*context.shape(i).dims, unknown));
  }
  PartialShapes agreed;
  const auto accepts = [&](Trial trial) { return try_stand_ins(context, trial, agreed); };
  if (open > max_unknown_sizes || !has_shape_rule(context.node()) || !accepts({large_size})) return;
  if (open > 0) {
    if (!accepts({larger_size})) return;
    // The difference of two sizes shows only if they differ, and a threshold only beyond it.
    for (int i = 0; i < open; ++i) {
      accepts({large_size, i, larger_size});
      accepts({large_size, i, huge_size});
    }
    // The lesser of two sizes, and broadcasting, show only with the least sizes that the op takes.
    accepts({0});
    for (std::int64_t size = 1; size < large_size && !accepts({size});) ++size;
  }
  for (int i = 0; i < context.output_count(); ++i) {
    context.output(i).shape = merge_shapes(context.output(i).shape, agreed[i]);
  }
}

}  // namespace troupe::inference
