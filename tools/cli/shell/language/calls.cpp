// Finding what a call's first part stands for.

#include <fmt/core.h>

#include <algorithm>

#include "shell/language/evaluator.hpp"

namespace troupe::cli::shell {
namespace {

using Kind = Expression::Kind;

bool is_callable(const Value& value) {
  return value.is<DType>() || value.is<ModelPtr>() || value.is<ModelSignature>() ||
         value.is<GroupMethod>();
}

/// `bound` is the value that the name has, if any.
void require_callable(const Session& session, const Call& call, const Value* bound) {
  if (std::ranges::binary_search(op_names(), call.name)) return;
  const Words known = callable_names(session);
  if (std::ranges::count(known, call.name) > 0) return;
  if (bound != nullptr) refuse(call.span, kind_of(*bound) + " cannot be called");
  if (call.name == "print") refuse(call.span, "there is no print", "a value alone is shown");
  refuse_unknown(call.span, "op or function", call.name, known,
                 "'help conv' lists the ops that have conv in their names");
}

}  // namespace

Value Evaluator::call(const Expression& expression) {
  const Expression& callee = expression.parts[0];
  Call call{callee.text, callee.focus, {}, &expression == placed_};
  // A name that is bound to a tensor does not hide the op or the builtin of that name.
  const Value* bound = callee.kind == Kind::name ? find(callee.text) : nullptr;
  const bool is_by_name = callee.kind == Kind::name && (bound == nullptr || !is_callable(*bound));
  if (is_by_name) require_callable(session, call, bound);
  const Value target = is_by_name ? Value() : evaluate(callee);
  for (const Expression& part : std::span(expression.parts).subspan(1)) {
    if (part.kind != Kind::keyword) {
      call.arguments.push_back({evaluate(part), part.span});
    } else if (std::ranges::count(call.arguments, part.text, &Argument::name) == 0) {
      call.arguments.push_back(
          {evaluate(part.parts[0]), part.parts[0].span, part.text, part.focus});
    } else {
      refuse(part.focus, fmt::format("'{}' is given twice", part.text));
    }
  }
  is_on_device_ = false;
  if (is_by_name) return call_by_name(call);
  if (const auto* dtype = target.as<DType>()) return cast(*this, *dtype, call);
  if (const auto* model = target.as<ModelPtr>()) {
    return call_signature(*this, {*model, "serving_default"}, call);
  }
  if (const auto* signature = target.as<ModelSignature>()) {
    return call_signature(*this, *signature, call);
  }
  if (const auto* method = target.as<GroupMethod>()) return call_collective(*this, *method, call);
  refuse(call.span, kind_of(target) + " cannot be called");
}

Value Evaluator::call_by_name(Call& call) {
  const Builtin* builtin = find_builtin(call.name);
  if (builtin == nullptr) return call_op(*this, call);
  if (is_tracing_ && call.name != "assign") {
    refuse(call.span, call.name + " cannot be part of a function");
  }
  return builtin->call(*this, call);
}

}  // namespace troupe::cli::shell
