#include "devices/ops/elementwise.hpp"

#include <algorithm>
#include <bit>

#include "devices/ops/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

enum class Operands { one, two_broadcast, two_alike, many_alike, bias };

struct Entry {
  std::string_view op;
  Formula formula;
  Operands operands;
  std::string_view attribute;
};

constexpr std::array table{
    Entry{"Add", Formula::add, Operands::two_broadcast},
    Entry{"AddV2", Formula::add, Operands::two_broadcast},
    Entry{"AddN", Formula::add, Operands::many_alike},
    Entry{"BiasAdd", Formula::add, Operands::bias, "data_format"},
    Entry{"Sub", Formula::subtract, Operands::two_broadcast},
    Entry{"Mul", Formula::multiply, Operands::two_broadcast},
    Entry{"RealDiv", Formula::divide, Operands::two_broadcast},
    Entry{"DivNoNan", Formula::divide_no_nan, Operands::two_broadcast},
    Entry{"FloorDiv", Formula::floor_divide, Operands::two_broadcast},
    Entry{"FloorMod", Formula::floor_modulo, Operands::two_broadcast},
    Entry{"Pow", Formula::power, Operands::two_broadcast},
    Entry{"Maximum", Formula::maximum, Operands::two_broadcast},
    Entry{"Minimum", Formula::minimum, Operands::two_broadcast},
    Entry{"SquaredDifference", Formula::squared_difference, Operands::two_broadcast},
    Entry{"Neg", Formula::negate, Operands::one},
    Entry{"Abs", Formula::absolute, Operands::one},
    Entry{"Sign", Formula::sign, Operands::one},
    Entry{"OnesLike", Formula::one, Operands::one},
    Entry{"Square", Formula::square, Operands::one},
    Entry{"Reciprocal", Formula::reciprocal, Operands::one},
    Entry{"Sqrt", Formula::sqrt, Operands::one},
    Entry{"Rsqrt", Formula::rsqrt, Operands::one},
    Entry{"Exp", Formula::exp, Operands::one},
    Entry{"Log", Formula::log, Operands::one},
    Entry{"Log1p", Formula::log1p, Operands::one},
    Entry{"Floor", Formula::floor, Operands::one},
    Entry{"Erf", Formula::erf, Operands::one},
    Entry{"Erfc", Formula::erfc, Operands::one},
    Entry{"Sigmoid", Formula::sigmoid, Operands::one},
    Entry{"Tanh", Formula::tanh, Operands::one},
    Entry{"Relu", Formula::relu, Operands::one},
    Entry{"Relu6", Formula::relu6, Operands::one},
    Entry{"LeakyRelu", Formula::leaky_relu, Operands::one, "alpha"},
    Entry{"Elu", Formula::elu, Operands::one},
    Entry{"EluGrad", Formula::elu_grad, Operands::two_alike},
    Entry{"ReluGrad", Formula::relu_grad, Operands::two_alike},
    Entry{"Relu6Grad", Formula::relu6_grad, Operands::two_alike},
    Entry{"LeakyReluGrad", Formula::leaky_relu_grad, Operands::two_alike, "alpha"},
    Entry{"SigmoidGrad", Formula::sigmoid_grad, Operands::two_alike},
    Entry{"TanhGrad", Formula::tanh_grad, Operands::two_alike},
    Entry{"SqrtGrad", Formula::sqrt_grad, Operands::two_alike},
    Entry{"RsqrtGrad", Formula::rsqrt_grad, Operands::two_alike},
    Entry{"Equal", Formula::equal, Operands::two_broadcast, "incompatible_shape_error"},
    Entry{"NotEqual", Formula::not_equal, Operands::two_broadcast, "incompatible_shape_error"},
    Entry{"Less", Formula::less, Operands::two_broadcast},
    Entry{"LessEqual", Formula::less_equal, Operands::two_broadcast},
    Entry{"Greater", Formula::greater, Operands::two_broadcast},
    Entry{"GreaterEqual", Formula::greater_equal, Operands::two_broadcast},
    Entry{"LogicalAnd", Formula::logical_and, Operands::two_broadcast},
    Entry{"LogicalOr", Formula::logical_or, Operands::two_broadcast},
    Entry{"LogicalNot", Formula::logical_not, Operands::one},
    // What AssignAddVariableOp and AssignSubVariableOp become.
    Entry{"_Increase", Formula::add, Operands::two_alike},
    Entry{"_Decrease", Formula::subtract, Operands::two_alike},
};

constexpr bool takes_integers(Formula formula) {
  return formula != Formula::divide && (formula <= Formula::one || formula == Formula::relu ||
                                        formula == Formula::relu6 || gives_bool(formula));
}

const Entry& entry_of(const Operation& op) {
  return *std::ranges::find(table, op.op(), &Entry::op);
}

Shape result_shape(const Operation& op, Operands operands) {
  const Shape& first = op.shape(0);
  if (operands == Operands::two_broadcast) return broadcast_shape(first, op.shape(1));
  if (operands == Operands::bias) {
    op.require_channels_last();
    require(first.rank() >= 2 && op.shape(1) == Shape{first[first.rank() - 1]},
            "a bias of shape {} does not fit {}", op.shape(1), first);
    return first;
  }
  for (int i = 1; i < op.input_count(); ++i) op.require_type(i, op.input(0));
  return first;
}

Types elementwise(const Operation& op) {
  const Entry& entry = entry_of(op);
  const DType dtype = op.common_dtype(0, op.input_count());
  const bool comparison = gives_bool(entry.formula);
  require(entry.formula < Formula::logical_and || dtype == DType::boolean, "expected bool, got {}",
          dtype);
  if (!is_floating(dtype) && !(is_integer(dtype) && takes_integers(entry.formula)) &&
      !(dtype == DType::boolean && comparison)) {
    fail(Code::unimplemented, "{} is not supported here", dtype);
  }
  return {{comparison ? DType::boolean : dtype, result_shape(op, entry.operands)}};
}

Types cast(const Operation& op) {
  if (op.attributes().get("Truncate", false))
    fail(Code::unimplemented, "Truncate is not supported");
  return {{op.attributes().get<DType>("DstT"), op.shape(0)}};
}

Types select(const Operation& op) {
  require(op.dtype(0) == DType::boolean, "the condition must be bool, got {}", op.dtype(0));
  return {{op.common_dtype(1, 3),
           broadcast_shape(condition_shape(op), broadcast_shape(op.shape(1), op.shape(2)))}};
}

ElementwiseProgram decode(const Operation& op) {
  ElementwiseProgram program{op.input_count()};
  const auto& code = op.attributes().get<Ints>("steps");
  for (std::size_t i = 0; i < code.size(); i += 4) {
    program.steps.push_back({static_cast<Formula>(code[i]), static_cast<int>(code[i + 1]),
                             static_cast<int>(code[i + 2]),
                             std::bit_cast<float>(static_cast<std::int32_t>(code[i + 3]))});
  }
  for (const std::int64_t result : op.attributes().get<Ints>("results")) {
    program.results.push_back(static_cast<int>(result));
  }
  return program;
}

}  // namespace

Shape condition_shape(const Operation& op) {
  Shape condition = op.shape(0);
  if (op.op() == "SelectV2") return condition;
  const Shape& choices = op.shape(1);
  op.require_type(2, op.input(1));
  const bool picks_rows = condition.rank() == 1 && choices.rank() > 0 && condition[0] == choices[0];
  require(condition.rank() == 0 || picks_rows || condition == choices,
          "a condition of shape {} does not fit {}", condition, choices);
  while (condition.rank() < choices.rank()) condition.push_back(1);
  return condition;
}

ElementwiseProgram ElementwiseProgram::of(const Operation& op) {
  if (op.op() == fused_elementwise_op) return decode(op);
  const Entry& entry = entry_of(op);
  const int inputs = op.input_count();
  ElementwiseProgram program{inputs};
  const float alpha = op.attributes().get("alpha", 0.2F);
  // The sum of one tensor is its maximum with itself.
  const bool lone_term = entry.operands == Operands::many_alike && inputs == 1;
  program.steps.push_back(
      {lone_term ? Formula::maximum : entry.formula, 0, std::min(inputs - 1, 1), alpha});
  for (int i = 2; i < inputs; ++i) program.steps.push_back({entry.formula, inputs + i - 2, i});
  program.results = {inputs + static_cast<int>(program.steps.size()) - 1};
  return program;
}

Attributes ElementwiseProgram::to_attributes() const {
  Ints code;
  for (const Step& step : steps) {
    code.insert(code.end(), {static_cast<int>(step.formula), step.a, step.b,
                             std::bit_cast<std::int32_t>(step.alpha)});
  }
  return {{"steps", code}, {"results", Ints(results.begin(), results.end())}};
}

OpDefinitions elementwise_ops() {
  OpDefinitions ops{
      {fused_elementwise_op, {Arity::any, Arity::any}, Family::elementwise},
      {"Cast", {1}, Family::own_kernel, cast},
      {"Select", {3}, Family::own_kernel, select},
      {"SelectV2", {3}, Family::own_kernel, select},
  };
  for (const Entry& entry : table) {
    int inputs = entry.operands == Operands::one ? 1 : 2;
    if (entry.operands == Operands::many_alike) inputs = Arity::any;
    ops.push_back({entry.op, {inputs}, Family::elementwise, elementwise, {entry.attribute}});
  }
  return ops;
}

}  // namespace troupe
