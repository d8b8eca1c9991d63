#include "devices/cuda/codegen/chain.hpp"

#include <algorithm>
#include <bit>

#include "devices/ops/math/elementwise.hpp"
#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe::cuda {
namespace {

bool is_select(const Operation& op) {
  return op.definition().has(Trait::select);
}

bool is_plain(const TensorType& type) {
  return is_floating(type.dtype) || is_integer(type.dtype) || type.dtype == DType::boolean;
}

/// A kernel cannot report a division by zero or a negative power, so those must be ruled out.
bool cannot_fail(const Operation& op, Formula formula) {
  const bool can_fail = divides(formula) || formula == Formula::power;
  if (!can_fail || !is_integer(op.dtype(0))) return true;
  if (op.constant(1) == nullptr) return false;
  return visit_arithmetic(op.dtype(1), [&]<class T>(T) {
    return std::ranges::all_of(op.value(1).values<T>(), [&](T x) {
      return x > T() || (formula == Formula::power) == (x == T());
    });
  });
}

StridedView view_in(const Tensor& tensor) {
  const auto numbers = tensor.values<std::int64_t>();
  StridedView view{.offset = numbers[0]};
  for (std::size_t i = 1; i < numbers.size(); i += 2) view.push_back(numbers[i], numbers[i + 1]);
  return view;
}

Chain decode(const Operation& op) {
  const Ints& code = op.attributes().get<Ints>("code");
  auto next = code.begin();
  const auto read = [&]<class T>(T& field) { field = static_cast<T>(*next++); };
  Chain chain;
  int next_view = 0;
  read(next_view);
  chain.inputs.resize(next_view);
  for (int i = 0; auto& [dtype, view, added_axes] : chain.inputs) {
    dtype = op.dtype(i);
    Shape shape = op.shape(i++);
    read(added_axes);
    for (int axis = 0; axis < added_axes; ++axis) shape.push_back(1);
    if (added_axes == Chain::explicit_view) {
      view = view_in(op.value(next_view++));
    } else {
      view = added_axes == Chain::in_order ? whole(shape) : broadcast(shape, op.output().shape);
    }
  }
  chain.results.resize(op.outputs().size());
  std::ranges::for_each(chain.results, read);
  while (next != code.end()) {
    Chain::Step& step = chain.steps.emplace_back();
    read(step.kind);
    read(step.dtype);
    std::ranges::for_each(step.operands, read);
    read(step.formula);
    step.alpha = std::bit_cast<float>(static_cast<std::int32_t>(*next++));
  }
  return chain;
}

}  // namespace

bool Chain::can_express(const Operation& op) {
  if (op.op() == Chain::op) return true;
  const bool has_formulas = op.definition().family == Family::elementwise;
  if (!has_formulas && !is_select(op) && op.op() != "Cast") return false;
  if (op.input_count() + std::ssize(op.outputs()) > max_tensors || !is_plain(op.output()) ||
      !std::ranges::all_of(op.input_types(), is_plain)) {
    return false;
  }
  if (!has_formulas) return !op.attribute<bool>("Truncate");
  return !has_incompatible_shapes(op) &&
         std::ranges::all_of(ElementwiseProgram::of(op).steps, [&](const auto& step) {
           return !is_special(step.formula) && cannot_fail(op, step.formula);
         });
}

Chain Chain::of(const Operation& op) {
  if (op.op() == Chain::op) return decode(op);
  const auto& [dtype, shape] = op.output();
  Chain chain;
  for (int i = 0; i < op.input_count(); ++i) {
    const Shape own = operand_shape(op, i);
    const StridedView view = broadcast(own, shape);
    chain.inputs.push_back(
        {op.dtype(i), view, view.is_contiguous() ? in_order : own.rank() - op.shape(i).rank()});
  }
  if (op.definition().family != Family::elementwise) {
    chain.steps = {is_select(op) ? Step{Kind::select, dtype, {0, 1, 2}} : Step{Kind::cast, dtype}};
    chain.results = {op.input_count()};
    return chain;
  }
  const ElementwiseProgram program = ElementwiseProgram::of(op);
  for (const auto& [formula, a, b, alpha] : program.steps) {
    chain.steps.push_back({Kind::formula, dtype, {a, b, a}, formula, alpha});
  }
  chain.results = program.results;
  return chain;
}

Attributes Chain::to_attributes() const {
  Ints code;
  const auto write = [&](auto... fields) {
    code.insert(code.end(), {static_cast<std::int64_t>(fields)...});
  };
  write(inputs.size());
  for (const Input& input : inputs) write(input.added_axes);
  std::ranges::for_each(results, write);
  for (const auto& [kind, dtype, operands, formula, alpha] : steps) {
    write(kind, dtype, operands[0], operands[1], operands[2], formula,
          std::bit_cast<std::int32_t>(alpha));
  }
  return {{"code", code}};
}

DType Chain::dtype_of(int register_index) const {
  const auto step = register_index - std::ssize(inputs);
  return step < 0 ? inputs[register_index].dtype : steps[step].dtype;
}

Tensor view_tensor(const StridedView& view) {
  Ints numbers{view.offset};
  for (const auto& [size, stride] : std::span(view.axes).first(view.rank)) {
    numbers.insert(numbers.end(), {size, stride});
  }
  return Tensor::from(numbers);
}

}  // namespace troupe::cuda
