// Calls of ops and of the user's functions.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "shell/language/evaluator.hpp"
#include "shell/language/literals.hpp"
#include "shell/language/op_terms.hpp"

namespace troupe::cli::shell {
namespace {

/// One tensor that an op takes. A list has one for each of its items.
struct Input {
  const Port* port;
  Value value;
  Span span;
};

/// Those of a function, and of an op that op_terms.inc lacks, are one list of any tensors.
OpTerms terms_for(const std::string& name) {
  return terms_of(name).value_or(OpTerms{.inputs = {{.name = "inputs", .is_list = true}}});
}

class OpCall {
 public:
  OpCall(Evaluator& evaluator, Call call)
      : evaluator_(&evaluator), call_(std::move(call)), terms_(terms_for(call_.name)) {}

  Value run() {
    take_attributes();
    take_inputs();
    Handles handles;
    for (const Input& input : inputs_) {
      handles.push_back(at(input.span, [&] { return handle_of(input); }));
    }
    Outputs outputs{.handles = evaluator_->execute(call_.name, handles, attributes_)};
    const bool has_list = std::ranges::any_of(terms_.outputs, &Port::is_list);
    if (outputs.handles.empty()) return {};
    if (outputs.handles.size() == 1 && !has_list) return {outputs.handles[0]};
    if (!has_list) outputs.names = names_of(terms_.outputs);
    outputs.names.resize(outputs.handles.size());
    return {std::move(outputs)};
  }

 private:
  static Words names_of(const std::vector<Port>& ports) {
    Words names;
    for (const Port& port : ports) names.push_back(port.name);
    return names;
  }

  void take_attributes() {
    const Words inputs = names_of(terms_.inputs);
    const auto is_attribute = [&](const Argument& each) {
      return !each.name.empty() && std::ranges::count(inputs, each.name) == 0;
    };
    for (const Argument& argument : call_.arguments) {
      if (!is_attribute(argument)) continue;
      const Setting* setting = terms_.attribute(argument.name);
      const Words known = attribute_names(evaluator_->session.context, call_.name);
      if (setting == nullptr && std::ranges::count(known, argument.name) == 0) {
        refuse_unknown(argument.name_span, "attribute", argument.name, known);
      }
      const std::string kind = setting != nullptr ? setting->kind : "";
      attributes_.set(argument.name, at(argument.span, [&] {
                        return attribute_from(*evaluator_, argument.value, kind);
                      }));
    }
    std::erase_if(call_.arguments, is_attribute);
  }

  /// Lets `AddN(a, b)` stand for `AddN([a, b])`.
  void gather_surplus() {
    std::vector<Argument>& given = call_.arguments;
    const auto list = std::ranges::find_if(terms_.inputs, &Port::is_list);
    const std::ptrdiff_t count = std::ssize(given) - std::ssize(terms_.inputs) + 1;
    const bool is_function = list != terms_.inputs.end() && list->type.empty();
    if (list == terms_.inputs.end() || (count < 2 && !is_function)) return;
    const auto first = given.begin() + (list - terms_.inputs.begin());
    Argument all{.span = call_.span};
    List items;
    for (const Argument& each : std::span(first, count)) {
      if (!each.name.empty()) return;
      items.items.push_back(each.value);
      all.span = {first->span.begin, each.span.end};
    }
    all.value = {std::move(items)};
    given.insert(given.erase(first, first + count), std::move(all));
  }

  void take_inputs() {
    gather_surplus();
    const auto bound = call_.bind(names_of(terms_.inputs), terms_.inputs.size());
    for (std::size_t i = 0; i < bound.size(); ++i) {
      const Port& port = terms_.inputs[i];
      const auto& [value, span, name, name_span] = *bound[i];
      const std::size_t before = inputs_.size();
      if (port.is_list && value.is<List>()) {
        for (const Value& item : value.as<List>()->items) inputs_.push_back({&port, item, span});
      } else if (port.is_list && value.is<Outputs>()) {
        for (const auto& each : value.as<Outputs>()->handles)
          inputs_.push_back({&port, {each}, span});
      } else {
        inputs_.push_back({&port, value, span});
      }
      if (port.count.starts_with('N')) {
        attributes_.set(port.count, static_cast<std::int64_t>(inputs_.size() - before));
      }
    }
  }

  TensorHandle handle_of(const Input& input) const {
    const auto* variable = input.value.as<Variable>();
    if (variable != nullptr && input.port->type == "resource") return variable->handle();
    if (!is_literal(input.value)) return evaluator_->handle_of(input.value);
    const DType dtype = dtype_for(input);
    // In a trace nobody knows the dtype yet, but the library's literals adapt later.
    if (dtype == DType::invalid && input.value.is<double>()) return *input.value.as<double>();
    if (dtype == DType::invalid && input.value.is<std::int64_t>()) {
      return *input.value.as<std::int64_t>();
    }
    return evaluator_->handle_of(input.value, dtype);
  }

  /// A literal takes the dtype that its op states, or else that of the inputs which must be like
  /// it.
  DType dtype_for(const Input& literal) const {
    const Port& port = *literal.port;
    if (port.is_list && port.count.empty()) return natural_dtype(literal.value);
    if (const DType fixed = dtype_named(port.type); fixed != DType::invalid) return fixed;
    if (attributes_.has(port.type)) return attributes_.get<DType>(port.type);
    if (const auto known = dtypes_.find(port.type); known != dtypes_.end()) return known->second;
    return dtypes_[port.type] = shared_dtype(port.type);
  }

  DType shared_dtype(const std::string& type) const {
    DType widest = DType::invalid;
    for (const Input& other : inputs_) {
      const bool is_written = type == "dtype" && other.port->type == "resource";
      if (other.port->type != type && !is_written) continue;
      if (!is_literal(other.value)) return evaluator_->dtype_of(other.value);
      const List* list = other.value.as<List>();
      if (list != nullptr && list->items.empty()) continue;
      const DType own = natural_dtype(other.value);
      if (widest == DType::invalid || widest == DType::int32 || own == DType::float32) widest = own;
    }
    // An empty list is most often a shape or a list of axes.
    return widest == DType::invalid ? DType::int32 : widest;
  }

  Evaluator* evaluator_;
  Call call_;
  OpTerms terms_;
  Attributes attributes_;
  std::vector<Input> inputs_;
  /// By the attribute that stands for them.
  mutable std::map<std::string, DType> dtypes_;
};

}  // namespace

Value call_op(Evaluator& evaluator, const Call& call) {
  return OpCall(evaluator, call).run();
}

Words attribute_names(const Context& context, const std::string& op) {
  Words known = context.signature_of(op).attributes;
  const std::optional<OpTerms> terms = terms_of(op);
  if (!terms) return known;
  Words names;
  for (const Setting& each : terms->attributes) {
    const bool is_capitalised = std::isupper(static_cast<unsigned char>(each.name[0])) != 0;
    if ((is_capitalised || std::ranges::count(known, each.name) > 0) &&
        !terms->follows_from_inputs(each.name)) {
      names.push_back(each.name);
    }
  }
  return names;
}

}  // namespace troupe::cli::shell
