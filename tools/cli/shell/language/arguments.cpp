// Matching a call's arguments to parameters, and turning values into what those want.

#include <fmt/core.h>

#include <algorithm>

#include "shell/language/evaluator.hpp"
#include "shell/language/literals.hpp"

namespace troupe::cli::shell {

std::vector<const Argument*> Call::bind(const Words& parameters, std::size_t required) const {
  const std::string usage = fmt::format("it is {}({})", name, joined(parameters));
  std::vector<const Argument*> bound(parameters.size());
  std::size_t next = 0;
  for (const Argument& argument : arguments) {
    const std::size_t position =
        argument.name.empty() ? next++
                              : std::ranges::find(parameters, argument.name) - parameters.begin();
    if (position == parameters.size() && !argument.name.empty()) {
      refuse_unknown(argument.name_span, "parameter", argument.name, parameters);
    }
    if (position == parameters.size()) {
      refuse(argument.span, fmt::format("{} takes {}", name, counted(position, "argument")), usage);
    }
    if (bound[position] != nullptr) {
      refuse(argument.span, fmt::format("'{}' is given twice", parameters[position]), usage);
    }
    bound[position] = &argument;
  }
  for (std::size_t i = 0; i < required; ++i) {
    if (bound[i] == nullptr) refuse(span, fmt::format("{} needs '{}'", name, parameters[i]), usage);
  }
  return bound;
}

std::optional<Argument> Call::take(std::string_view parameter) {
  const auto found = std::ranges::find(arguments, parameter, &Argument::name);
  if (found == arguments.end()) return {};
  Argument taken = std::move(*found);
  arguments.erase(found);
  return taken;
}

TensorHandle Evaluator::handle_of(const Value& value, DType dtype) {
  if (const auto* handle = value.as<TensorHandle>()) return *handle;
  if (is_literal(value)) return literal_tensor(value, dtype);
  if (value.is<Pending>()) return handle_of(resolved(value));
  if (const auto* variable = value.as<Variable>()) {
    // It is read where it is, whatever the device of the op that wants it.
    TensorHandle read = variable->read({.device = variable->handle().device()});
    record_work(read);
    return read;
  }
  if (const auto* list = value.as<List>()) {
    Call stacking{"Pack"};
    for (const Value& item : list->items) stacking.arguments.push_back({item});
    try {
      if (list->items.size() == 1) stacking.arguments = {{value}};
      return *call_op(*this, stacking).as<TensorHandle>();
    } catch (const Diagnostic& diagnostic) {
      // The items have no places of their own, so leave the blame to the caller.
      throw Error(diagnostic.status());
    }
  }
  const auto* outputs = value.as<Outputs>();
  if (outputs == nullptr) {
    throw Error(Code::invalid_argument, "expected a tensor, got " + kind_of(value));
  }
  if (outputs->handles.size() == 1) return outputs->handles[0];
  throw Error(Code::invalid_argument,
              fmt::format("expected a tensor, got {}; choose one, as with [0]",
                          counted(outputs->handles.size(), "output")));
}

TensorHandle Evaluator::materialize(const Value& value) {
  if (!is_literal(value) || is_tracing_) return handle_of(value);
  return session.context.tensor(literal_tensor(value));
}

DType Evaluator::dtype_of(const Value& value) {
  if (is_literal(value)) return natural_dtype(value);
  return is_tracing_ ? DType::invalid : handle_of(value).dtype();
}

Value Evaluator::to_literal(const Value& value) {
  if (value.is<TensorHandle>() || value.is<Variable>()) return literal_from(handle_of(value).get());
  return value;
}

// NOLINTNEXTLINE(readability-make-member-function-const): like the rest, it works on the session.
Value Evaluator::resolved(const Value& value) {
  const auto* call = value.as<Pending>();
  if (call == nullptr) return value;
  await(*call, session.stop.get_token());
  return {outputs_from(session.context, call->get())};
}

std::int64_t Evaluator::integer(const Argument& argument) {
  const Value value = at(argument.span, [&] { return to_literal(argument.value); });
  if (!value.is<std::int64_t>())
    refuse(argument.span, "expected an integer, got " + kind_of(value));
  return *value.as<std::int64_t>();
}

std::string Evaluator::text(const Argument& argument) {
  const Value value = at(argument.span, [&] { return to_literal(argument.value); });
  if (!value.is<std::string>()) refuse(argument.span, "expected a string, got " + kind_of(value));
  return *value.as<std::string>();
}

std::string Evaluator::path(const Argument& argument) {
  const std::string given = text(argument);
  if (given.find('\0') != std::string::npos)
    refuse(argument.span, "a file's name cannot hold a NUL");
  return with_home(given);
}

}  // namespace troupe::cli::shell
