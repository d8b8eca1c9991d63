#include "devices/plan/passes/shape_trace.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "devices/ops/schema/registry.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

using Binding = ShapeTrace::Binding;

bool has_value(const Binding& binding) {
  return binding.value.dtype() != DType::invalid;
}

/// No shape rule reads such a constant, and it is what tells one layer from the next.
bool is_weight(const Tensor& constant) {
  return is_floating(constant.dtype()) && constant.byte_size() > max_shape_argument_bytes;
}

bool holds(const Binding& binding, const TensorType& type, const Tensor* value) {
  if (binding.type != type) return false;
  if (value == nullptr || value->data() == binding.value.data()) return true;
  if (type.dtype == DType::string) {
    return std::ranges::equal(value->values<std::string>(), binding.value.values<std::string>());
  }
  return !holds_objects(type.dtype) &&
         std::memcmp(value->data(), binding.value.data(), type.byte_size()) == 0;
}

/// Sizes of 0 and 1 decide what is broadcast and what is left out.
bool is_alike(const TensorType& a, const TensorType& b) {
  const auto kind = [](std::int64_t size) { return std::min<std::int64_t>(size, 2); };
  return a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, {}, kind, kind);
}

}  // namespace

int ShapeTrace::add_parameter(int index, const Operand& parameter) {
  const Tensor value = parameter.constant != nullptr ? *parameter.constant : Tensor();
  const int symbol = symbol_of({parameter.type, value}, Constraint::none);
  steps_.push_back({.kind = Step::Kind::parameter, .index = index, .outputs = {symbol}});
  return symbol;
}

std::vector<int> ShapeTrace::add(const GraphNode& node, const Graph& graph,
                                 const Verdict& verdict) {
  const auto is_fixed = [&](Value input) { return graph.symbol(input) == no_symbol; };
  if (std::ranges::all_of(node.inputs, is_fixed)) return {};
  // Replays keep all ranks and dtypes.
  if (node.op == "Rank" || node.op == "_HasValue") return {};
  // An op that only reshapes its first input folds whatever the others are.
  const bool may_fold =
      verdict.kind == Verdict::Kind::folded ||
      std::ranges::all_of(node.inputs, [&](Value input) { return graph.known(input) != nullptr; });
  Step step{Step::Kind::node, verdict.input, verdict.kind};
  const Operation op(node, graph);
  for (int i = 0; i < op.input_count(); ++i)
    step.inputs.push_back(symbol_of(op.operand(i), may_fold));
  std::vector<int> outputs;
  for (const TensorType& type : verdict.types)
    outputs.push_back(symbol_of({type}, Constraint::none));
  const bool is_from_remainder =
      node.op.ends_with("Mod") || std::ranges::any_of(step.inputs, [&](int symbol) {
        return from_remainders_.contains(symbol);
      });
  const Fingerprint origin = is_from_remainder ? key_of(step, node) : Fingerprint();
  for (const Tensor& value : verdict.values) {
    outputs.push_back(symbol_of({type_of(value), value}, Constraint::none, origin));
    if (is_from_remainder) from_remainders_.insert(outputs.back());
  }
  step.outputs = outputs;
  add_once(std::move(step), node);
  return outputs;
}

int ShapeTrace::type_symbol(int symbol) {
  if (symbol == no_symbol || !has_value(bindings_[symbol])) return symbol;
  const int type = symbol_of({bindings_[symbol].type}, Constraint::none);
  steps_.push_back({.kind = Step::Kind::type_of, .inputs = {symbol}, .outputs = {type}});
  return type;
}

void ShapeTrace::pin(int symbol) {
  if (symbol != no_symbol) constraints_[symbol] = Constraint::pinned;
}

ShapeTrace::Derived ShapeTrace::derive(ShapeTrace* trace, const Operation& op,
                                       std::string_view name, Rule rule) {
  Derived derived{rule(op)};
  bool varies = false;
  for (int i = 0; i < op.input_count(); ++i) varies = varies || op.operand(i).symbol != no_symbol;
  if (trace == nullptr || !varies) return derived;
  const GraphNode& node = op.node();
  Step step{.kind = Step::Kind::rule,
            .index = op.input_count(),
            .rule = std::make_unique<const Rule>(std::move(rule))};
  for (int i = 0; i < op.input_count(); ++i) {
    step.inputs.push_back(trace->symbol_of(op.operand(i), /*keeps_weights=*/false));
  }
  for (std::size_t i = 0; node.types && i < node.types->size(); ++i) {
    const int symbol = i < node.symbols.size() ? node.symbols[i] : no_symbol;
    step.inputs.push_back(trace->symbol_of({(*node.types)[i], nullptr, symbol}, false));
  }
  // Pinning it must not pin a shape constant that happens to be equal.
  Fingerprinter origin;
  origin.add_text(name);
  derived.symbol =
      trace->symbol_of({type_of(derived.value), derived.value}, Constraint::none, origin.finish());
  step.outputs = {derived.symbol};
  trace->add_once(std::move(step), node, name);
  return derived;
}

bool ShapeTrace::guard(ShapeTrace* trace, const Operation& op, std::string_view name,
                       std::function<bool(const Operation&)> predicate) {
  const auto rule = [predicate = std::move(predicate)](const Operation& each) {
    return Tensor::scalar(predicate(each));
  };
  const auto [answer, symbol] = derive(trace, op, name, rule);
  if (trace != nullptr) trace->pin(symbol);
  return answer.values<bool>()[0];
}

// Keras, for one, runs a recurrent storage on zeros only to learn the shape of its output.
void ShapeTrace::finish(std::span<const int> wanted) {
  std::vector<bool> is_wanted(bindings_.size());
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    is_wanted[i] = constraints_[i] == Constraint::pinned || !is_weight(bindings_[i].value);
  }
  for (const int symbol : wanted) is_wanted[symbol] = true;
  for (Step& step : std::views::reverse(steps_)) {
    if (step.kind != Step::Kind::node || step.verdict != Verdict::Kind::folded) continue;
    if (!std::holds_alternative<ValueRule>(definition_of(step.node->op).rule) &&
        std::ranges::none_of(step.outputs, [&](int symbol) { return is_wanted[symbol]; })) {
      step.kind = Step::Kind::node_types;
    } else if (step.node->op != "Shape") {
      for (const int symbol : step.inputs) is_wanted[symbol] = true;
    }
  }
  has_changed_.resize(bindings_.size());
  symbols_ = {};
  known_steps_ = {};
  from_remainders_ = {};
}

bool ShapeTrace::replay(std::span<const Operand> parameters, Device& host) {
  is_bound_.assign(bindings_.size(), false);
  return std::ranges::all_of(steps_, [&](const Step& step) { return run(step, parameters, host); });
}

void ShapeTrace::forget_changes() {
  has_changed_.assign(bindings_.size(), false);
}

std::size_t ShapeTrace::bytes() const {
  std::size_t bytes = steps_.size() * (sizeof(Step) + (2 * sizeof(GraphNode)));
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    const bool is_own = constraints_[i] != Constraint::constant && has_value(bindings_[i]);
    bytes += sizeof(Binding) + (is_own ? bindings_[i].value.byte_size() : 0);
  }
  return bytes;
}

int ShapeTrace::symbol_of(Binding binding, Constraint constraint, const Fingerprint& origin) {
  Fingerprinter key;
  key.add_print(origin);
  key.add(constraint);
  key.add_type(binding.type.dtype, binding.type.shape);
  if (has_value(binding)) {
    const bool is_known_by_address =
        binding.type.dtype == DType::variant ||
        (constraint == Constraint::constant && is_weight(binding.value));
    is_known_by_address ? key.add(binding.value.data()) : key.add_values(binding.value);
  }
  const auto [entry, is_new] = symbols_.try_emplace(key.finish(), bindings_.size());
  if (is_new) {
    bindings_.push_back(std::move(binding));
    constraints_.push_back(constraint);
  }
  return entry->second;
}

int ShapeTrace::symbol_of(const Operand& operand, bool keeps_weights) {
  const auto& [type, constant, symbol] = operand;
  if (symbol != no_symbol) return symbol;
  const bool is_read = constant != nullptr && (keeps_weights || !is_weight(*constant));
  return symbol_of({type, is_read ? *constant : Tensor()}, Constraint::constant);
}

Fingerprint ShapeTrace::key_of(const Step& step, const GraphNode& node,
                               std::string_view rule_name) {
  Fingerprinter key;
  key.add_text(rule_name);
  key.add_text(node.op);
  key.add_text(node.device);
  key.add_attributes(node.attributes);
  for (const int symbol : step.inputs) key.add(symbol);
  return key.finish();
}

void ShapeTrace::add_once(Step step, const GraphNode& node, std::string_view rule_name) {
  if (!known_steps_.insert(key_of(step, node, rule_name)).second) return;
  step.node = std::make_unique<const GraphNode>(
      GraphNode{.op = node.op, .attributes = node.attributes, .device = node.device});
  steps_.push_back(std::move(step));
}

bool ShapeTrace::run(const Step& step, std::span<const Operand> parameters, Device& host) {
  const auto is_changed = [&](int symbol) { return has_changed_[symbol]; };
  if (step.kind != Step::Kind::parameter && std::ranges::none_of(step.inputs, is_changed) &&
      std::ranges::none_of(step.outputs, is_changed)) {
    for (const int symbol : step.outputs) is_bound_[symbol] = true;
    return true;
  }
  Verdict verdict;
  switch (step.kind) {
    case Step::Kind::parameter:
      return bind(step.outputs[0], parameters[step.index].type, parameters[step.index].constant);
    case Step::Kind::type_of: return bind(step.outputs[0], bindings_[step.inputs[0]].type, nullptr);
    case Step::Kind::node_types: verdict.types = infer_types(operation_of(step)); break;
    case Step::Kind::rule: verdict.values = {(*step.rule)(operation_of(step))}; break;
    case Step::Kind::node:
      verdict = judge(operation_of(step), host);
      if (verdict.kind != step.verdict || verdict.input != step.index) return false;
  }
  auto symbol = step.outputs.begin();
  return verdict.types.size() + verdict.values.size() == step.outputs.size() &&
         std::ranges::all_of(verdict.types,
                             [&](const auto& type) { return bind(*symbol++, type, nullptr); }) &&
         std::ranges::all_of(verdict.values, [&](const Tensor& value) {
           return bind(*symbol++, type_of(value), &value);
         });
}

Operation ShapeTrace::operation_of(const Step& step) const {
  const std::span symbols(step.inputs);
  const std::size_t count = step.rule ? step.index : symbols.size();
  std::vector<Operand> operands;
  operands.reserve(count);
  for (const int symbol : symbols.first(count)) {
    const Binding& input = bindings_[symbol];
    operands.push_back({input.type, has_value(input) ? &input.value : nullptr});
  }
  Operation op(*step.node, std::move(operands));
  if (!step.rule) return op;
  Types outputs;
  for (const int symbol : symbols.subspan(count)) outputs.push_back(bindings_[symbol].type);
  op.set_outputs(std::move(outputs));
  return op;
}

bool ShapeTrace::bind(int symbol, const TensorType& type, const Tensor* value) {
  const bool was_bound = is_bound_[symbol];
  is_bound_[symbol] = true;
  Binding& binding = bindings_[symbol];
  if (holds(binding, type, value)) return true;
  if (was_bound || constraints_[symbol] != Constraint::none || !is_alike(binding.type, type)) {
    return false;
  }
  binding.type = type;
  if (value != nullptr || has_value(binding)) binding.value = value != nullptr ? *value : Tensor();
  has_changed_[symbol] = true;
  return true;
}

void pin_in(GraphNode& node, int symbol) {
  if (symbol == no_symbol) return;
  Ints symbols = node.attributes.get(pinned_symbols_attribute, Ints());
  symbols.push_back(symbol);
  node.attributes.set(std::string(pinned_symbols_attribute), std::move(symbols));
}

Value add_derived(Graph& graph, std::string name, const ShapeTrace::Derived& derived) {
  const Value value = graph.add_constant(std::move(name), derived.value);
  if (derived.symbol != no_symbol) {
    graph.nodes.back().op = shape_constant_op;
    graph.nodes.back().symbols = {derived.symbol};
  }
  return value;
}

bool is_shape_argument(const Graph& graph, Value value) {
  const GraphNode& node = graph.nodes[value.node];
  return node.op == shape_constant_op && !holds_objects(node.types->front().dtype) &&
         node.types->front().byte_size() <= max_shape_argument_bytes;
}

Graph without_symbols(Graph graph) {
  for (GraphNode& node : graph.nodes) {
    node.symbols.clear();
    if (node.op == shape_constant_op) node.op = "Const";
  }
  return graph;
}

}  // namespace troupe
