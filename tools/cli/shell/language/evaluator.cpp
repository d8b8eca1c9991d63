#include "shell/language/evaluator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "shell/language/command_table.hpp"
#include "shell/language/literals.hpp"

namespace troupe::cli::shell {
namespace {

using Kind = Expression::Kind;

const Names& constants() {
  static const Names all = [] {
    Names names{{"true", {true}},
                {"false", {false}},
                {"True", {true}},
                {"False", {false}},
                {"inf", {std::numeric_limits<double>::infinity()}},
                {"nan", {std::numeric_limits<double>::quiet_NaN()}}};
    for (const std::string& name : dtype_names()) names[name] = {dtype_named(name)};
    return names;
  }();
  return all;
}

/// A number as the library's literal, which takes the dtype beside it without waiting for that.
TensorHandle untyped_literal(const Value& number) {
  if (number.is<double>()) return *number.as<double>();
  return *number.as<std::int64_t>();
}

/// The hint for a failed operator, if numpy would have converted its operands.
std::string conversion_hint(std::string_view op, const std::vector<Value>& operands) {
  std::set<DType> dtypes;
  for (const Value& each : operands) {
    const auto* handle = each.as<TensorHandle>();
    try {
      if (handle != nullptr && handle->is_ready()) dtypes.insert(handle->dtype());
      if (op == "RealDiv" && std::ranges::all_of(operands, is_literal))
        dtypes = {natural_dtype(each)};
    } catch (const Error&) {
      return {};
    }
  }
  const auto is_integer = [](DType dtype) { return to_string(dtype).find("int") < 2; };
  const bool has_integers = std::ranges::any_of(dtypes, is_integer);
  if (dtypes.size() > 1 || (has_integers && std::ranges::any_of(operands, &Value::is<double>))) {
    return "nothing converts by itself; write float32(x), or another dtype";
  }
  return op == "RealDiv" && has_integers ? "integers take //, or float32(x) first" : "";
}

}  // namespace

Value Evaluator::evaluate(const Expression& expression) {
  return at(expression.focus, [&] { return compute(expression); });
}

GraphFunction Evaluator::trace(const std::string& name, const Words& parameters,
                               const Expression& body) {
  is_tracing_ = true;
  return session.context.trace(name, static_cast<int>(parameters.size()),
                               [&](const Handles& inputs) {
                                 for (std::size_t i = 0; i < inputs.size(); ++i)
                                   parameters_[parameters[i]] = {inputs[i]};
                                 const Value result = evaluate(body);
                                 if (result.is<std::monostate>()) return Handles();
                                 if (const auto* outputs = result.as<Outputs>())
                                   return outputs->handles;
                                 return Handles{at(body.span, [&] { return handle_of(result); })};
                               });
}

Handles Evaluator::execute(std::string_view name, const Handles& inputs,
                           const Attributes& attributes) {
  Handles outputs = session.context.execute(name, inputs, attributes);
  if (outputs.empty()) {
    record_side_effect();
  } else {
    record_work(outputs[0]);
  }
  is_on_device_ = true;
  return outputs;
}

void Evaluator::write(Write how, const Variable& variable, const Value& value) {
  const bool needs_dtype = is_literal(value) && !value.is_number();
  const DType dtype = needs_dtype ? dtype_of({variable}) : DType::invalid;
  (variable.*how)(value.is_number() ? untyped_literal(value) : handle_of(value, dtype), {});
  record_side_effect();
}

void Evaluator::record_work(Work work) {
  is_on_device_ = false;
  if (is_async && !is_tracing_) last_work_ = std::move(work);
}

// An op with side effects fails if an earlier one has, and this one has an output to show it.
void Evaluator::record_side_effect() {
  if (!is_async || is_tracing_) return;
  record_work(session.context.execute("RandomUniform", {Tensor::from(Ints())}, {},
                                      {.device = std::string(host)})[0]);
}

const Value* Evaluator::find(std::string_view name) const {
  for (const Names* names : {&parameters_, &std::as_const(session.names), &constants()}) {
    if (const auto found = names->find(name); found != names->end()) return &found->second;
  }
  return nullptr;
}

Value Evaluator::lookup(const Expression& name) const {
  if (const Value* value = find(name.text)) return *value;
  if (std::ranges::count(callable_names(session), name.text) > 0) {
    refuse(name.span, fmt::format("{0} has to be called, as in {0}(...)", name.text),
           fmt::format("'help {}' shows how", name.text));
  }
  Words known = keys_of(session.names);
  for (const Words& more : {keys_of(parameters_), keys_of(constants()), command_names()}) {
    known.insert(known.end(), more.begin(), more.end());
  }
  std::erase(known, name.text);
  refuse_unknown(name.span, "name", name.text, known,
                 "'names' lists those that there are, and 'help' the commands");
}

Value Evaluator::compute(const Expression& expression) {
  switch (expression.kind) {
    case Kind::constant:
      return std::visit([](const auto& each) { return Value{each}; }, expression.constant);
    case Kind::name: return lookup(expression);
    case Kind::list: {
      List list;
      for (const Expression& part : expression.parts) list.items.push_back(evaluate(part));
      return {std::move(list)};
    }
    case Kind::tuple: {
      Outputs outputs{Words(expression.parts.size())};
      for (const Expression& part : expression.parts) {
        outputs.handles.push_back(at(part.span, [&] { return materialize(evaluate(part)); }));
      }
      return {std::move(outputs)};
    }
    case Kind::operation: return operate(expression);
    case Kind::call: return call(expression);
    case Kind::member:
      return member(*this, evaluate(expression.parts[0]), expression.text, expression.focus);
    case Kind::index: return index(*this, expression);
    case Kind::placed: return place(expression);
    default: return {};
  }
}

Value Evaluator::operate(const Expression& operation) {
  std::vector<Value> operands;
  for (const Expression& part : operation.parts) operands.push_back(evaluate(part));
  try {
    return apply(operation, operands);
  } catch (const Error& error) {
    const std::string hint = conversion_hint(operation.text, operands);
    if (hint.empty() || error.code() == Code::cancelled) throw;
    throw Diagnostic(error.status(), operation.focus, hint);
  }
}

Value Evaluator::apply(const Expression& operation, const std::vector<Value>& operands) {
  if (std::optional<Value> folded = fold(operation.text, operands)) return *folded;
  if (std::ranges::count_if(operands, &Value::is_number) == 1 &&
      !std::ranges::all_of(operands, is_literal)) {
    Handles inputs;
    for (const Value& each : operands) {
      inputs.push_back(each.is_number() ? untyped_literal(each) : handle_of(each));
    }
    return {execute(operation.text, inputs)[0]};
  }
  Call call{operation.text, operation.focus};
  for (std::size_t i = 0; i < operands.size(); ++i) {
    call.arguments.push_back({operands[i], operation.parts[i].span});
  }
  return call_op(*this, call);
}

Value Evaluator::place(const Expression& placed) {
  try {
    session.context.find_device(placed.text);
  } catch (const Error& error) {
    if (find(placed.text) != nullptr) {
      refuse(placed.focus, fmt::format("'{}' is not a device", placed.text),
             "@ places an op; a matrix product is MatMul(a, b)");
    }
    throw Diagnostic(error.status(), placed.focus,
                     "'devices' lists them, and 'connect' adds a node's");
  }
  // An error ends the whole evaluation, so nothing needs restoring then.
  const std::string outer = std::exchange(device_, placed.text);
  const Scope scope(session.context, {.device = device_});
  const Expression& inner = placed.parts[0];
  placed_ = &inner;
  is_on_device_ = false;
  Value value = evaluate(inner);
  const bool is_result = is_on_device_ && (value.is<TensorHandle>() || value.is<Outputs>());
  const bool is_made_there = inner.kind == Kind::call && !value.is<TensorHandle>();
  if (!is_result && !is_made_there) {
    const Scope copying(session.context, {.placement = PlacementPolicy::silent});
    value = {execute("Identity", {at(inner.span, [&] { return handle_of(value); })})[0]};
  }
  device_ = outer;
  is_on_device_ = false;
  return value;
}

}  // namespace troupe::cli::shell
