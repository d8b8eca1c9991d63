// `x.name` and `x[...]`.

#include <fmt/core.h>

#include <algorithm>

#include "shell/language/evaluator.hpp"

namespace troupe::cli::shell {
namespace {

using Kind = Expression::Kind;

Value tensor_member(Evaluator& evaluator, const Value& owner, const std::string& name, Span span) {
  const TensorHandle handle = evaluator.materialize(owner);
  if (name == "shape") return {evaluator.execute("Shape", {handle})[0]};
  if (name == "dtype") return {handle.dtype()};
  if (name == "device") return {short_device(handle.device())};
  refuse_unknown(span, "member", name, members_of({handle}));
}

Value output_at(const Outputs& outputs, std::int64_t position, Span span) {
  const std::int64_t count = std::ssize(outputs.handles);
  if (position < -count || position >= count) {
    throw Diagnostic(
        {Code::out_of_range, fmt::format("there is no output {} among {}", position, count)}, span);
  }
  return {outputs.handles[position < 0 ? position + count : position]};
}

TensorHandle sliced(Evaluator& evaluator, const TensorHandle& whole,
                    std::span<const Expression> subscripts) {
  Ints begin;
  Ints end;
  Ints strides;
  std::map<std::string, std::int64_t> masks;
  for (const Expression& each : subscripts) {
    const std::int64_t bit = std::int64_t{1} << begin.size();
    const auto bound = [&](const Expression& part, const char* mask, std::int64_t fallback) {
      if (part.kind != Kind::absent)
        return evaluator.integer({evaluator.evaluate(part), part.span});
      if (mask != nullptr) masks[mask] |= bit;
      return fallback;
    };
    if (each.kind == Kind::slice) {
      begin.push_back(bound(each.parts[0], "begin_mask", 0));
      end.push_back(bound(each.parts[1], "end_mask", 0));
      strides.push_back(bound(each.parts[2], nullptr, 1));
      continue;
    }
    const bool is_ellipsis = each.kind == Kind::ellipsis;
    masks[is_ellipsis ? "ellipsis_mask" : "shrink_axis_mask"] |= bit;
    begin.push_back(is_ellipsis ? 0 : bound(each, nullptr, 0));
    end.push_back(begin.back());
    strides.push_back(1);
  }
  Attributes attributes;
  for (const auto& [name, bits] : masks) attributes.set(name, bits);
  return evaluator.execute("StridedSlice",
                           {whole, Tensor::from(begin), Tensor::from(end), Tensor::from(strides)},
                           attributes)[0];
}

}  // namespace

Value member(Evaluator& evaluator, const Value& owner, const std::string& name, Span span) {
  if (owner.is<Pending>()) return member(evaluator, evaluator.resolved(owner), name, span);
  const Words names = members_of(owner);
  const bool is_known = std::ranges::count(names, name) > 0;
  if (const auto* model = owner.as<ModelPtr>()) {
    if (!is_known) refuse_unknown(span, "signature", name, names);
    return {ModelSignature{*model, name}};
  }
  if (const auto* group = owner.as<GroupPtr>()) {
    if (!is_known) refuse_unknown(span, "collective", name, names);
    return {GroupMethod{*group, name}};
  }
  if (const auto* outputs = owner.as<Outputs>()) {
    if (is_known) {
      return output_at(*outputs, std::ranges::find(outputs->names, name) - outputs->names.begin(),
                       span);
    }
    const bool is_of_the_only_one =
        outputs->handles.size() == 1 && std::ranges::count(members_of({TensorHandle()}), name) > 0;
    if (!is_of_the_only_one) refuse_unknown(span, "output", name, names);
  }
  return tensor_member(evaluator, owner, name, span);
}

Value index(Evaluator& evaluator, const Expression& expression) {
  const Value owner = evaluator.resolved(evaluator.evaluate(expression.parts[0]));
  const std::span subscripts = std::span(expression.parts).subspan(1);
  if (subscripts.empty() || subscripts.size() > Shape::max_rank + 1) {
    refuse(expression.focus, fmt::format("expected from 1 to {} subscripts", Shape::max_rank + 1));
  }
  const Expression& first = subscripts[0];
  if (subscripts.size() > 1 || first.kind == Kind::slice || first.kind == Kind::ellipsis) {
    return {sliced(evaluator, evaluator.handle_of(owner), subscripts)};
  }
  const Value key = evaluator.evaluate(first);
  if (const auto* name = key.as<std::string>()) return member(evaluator, owner, *name, first.span);
  if (const auto* outputs = owner.as<Outputs>()) {
    Value output = output_at(*outputs, evaluator.integer({key, first.span}), first.span);
    // Selecting an output runs no op, so the result does not count as being on the `@` device.
    evaluator.record_work(evaluator.last_work());
    return output;
  }
  const TensorHandle whole = evaluator.handle_of(owner);
  if (const auto* position = key.as<std::int64_t>()) {
    const Expression constant{.kind = Kind::constant, .span = first.span, .constant = *position};
    return {sliced(evaluator, whole, {&constant, 1})};
  }
  const TensorHandle rows = at(first.span, [&] { return evaluator.handle_of(key); });
  return {evaluator.execute("GatherV2", {whole, rows, Tensor::scalar(0)})[0]};
}

}  // namespace troupe::cli::shell
