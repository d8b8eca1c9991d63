#include "devices/plan/passes/shape_trace.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "devices/ops/schema/registry.hpp"
#include "messages/core/dtypes.hpp"

namespace troupe {
namespace {

using Binding = ShapeTrace::Binding;

bool has_value(const Binding& binding) {
  return binding.value.dtype() != DType::invalid;
}

/// No shape rule reads a weight, and keeping its value would make repeated layers look different.
bool is_weight(const Tensor& constant) {
  return is_floating(constant.dtype()) && constant.byte_size() > max_shape_argument_bytes;
}

bool matches(const Binding& binding, const TensorType& type, const Tensor* value) {
  if (binding.type != type) return false;
  if (value == nullptr || value->data() == binding.value.data()) return true;
  if (type.dtype == DType::string) {
    return std::ranges::equal(value->values<std::string>(), binding.value.values<std::string>());
  }
  return !holds_objects(type.dtype) &&
         std::memcmp(value->data(), binding.value.data(), type.byte_size()) == 0;
}

/// Sizes of 0 and 1 decide what is broadcast and what is left out.
bool broadcasts_alike(const TensorType& a, const TensorType& b) {
  const auto kind = [](std::int64_t size) { return std::min<std::int64_t>(size, 2); };
  return a.dtype == b.dtype && std::ranges::equal(a.shape, b.shape, {}, kind, kind);
}

}  // namespace

int ShapeTrace::add_parameter(int index, const Operand& parameter) {
  const Tensor value = parameter.constant != nullptr ? *parameter.constant : Tensor();
  const int symbol = symbol_of({parameter.type, value}, Constraint::none);
  records_.push_back({.kind = Record::Kind::parameter, .index = index, .outputs = {symbol}});
  return symbol;
}

std::vector<int> ShapeTrace::add(const GraphNode& node, const Graph& graph,
                                 const NodeSpecialisation& outcome) {
  const auto is_fixed = [&](Value input) { return graph.symbol(input) == no_symbol; };
  if (std::ranges::all_of(node.inputs, is_fixed)) return {};
  // Replays keep all ranks and dtypes.
  if (node.op == "Rank" || node.op == "_HasValue") return {};
  // An op that only reshapes its first input folds whatever the others are.
  const bool may_fold =
      outcome.kind == NodeSpecialisation::Kind::folded ||
      std::ranges::all_of(node.inputs, [&](Value input) { return graph.known(input) != nullptr; });
  Record record{Record::Kind::node, outcome.input, outcome.kind};
  const Operation op(node, graph);
  for (int i = 0; i < op.input_count(); ++i)
    record.inputs.push_back(symbol_of(op.operand(i), may_fold));
  std::vector<int> outputs;
  for (const TensorType& type : outcome.types)
    outputs.push_back(symbol_of({type}, Constraint::none));
  const bool is_from_modulo =
      node.op.ends_with("Mod") || std::ranges::any_of(record.inputs, [&](int symbol) {
        return modulo_symbols_.contains(symbol);
      });
  const Fingerprint origin = is_from_modulo ? key_of(record, node) : Fingerprint();
  for (const Tensor& value : outcome.values) {
    outputs.push_back(symbol_of({type_of(value), value}, Constraint::none, origin));
    if (is_from_modulo) modulo_symbols_.insert(outputs.back());
  }
  record.outputs = outputs;
  add_once(std::move(record), node);
  return outputs;
}

int ShapeTrace::type_symbol(int symbol) {
  if (symbol == no_symbol || !has_value(bindings_[symbol])) return symbol;
  const int type = symbol_of({bindings_[symbol].type}, Constraint::none);
  records_.push_back({.kind = Record::Kind::type_of, .inputs = {symbol}, .outputs = {type}});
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
  Record record{.kind = Record::Kind::rule,
                .index = op.input_count(),
                .rule = std::make_unique<const Rule>(std::move(rule))};
  for (int i = 0; i < op.input_count(); ++i) {
    record.inputs.push_back(trace->symbol_of(op.operand(i), /*keeps_weights=*/false));
  }
  for (std::size_t i = 0; node.types && i < node.types->size(); ++i) {
    const int symbol = i < node.symbols.size() ? node.symbols[i] : no_symbol;
    record.inputs.push_back(trace->symbol_of({(*node.types)[i], nullptr, symbol}, false));
  }
  // A separate origin keeps pinning this value from pinning a shape constant that happens to equal
  // it.
  Fingerprinter origin;
  origin.add_text(name);
  derived.symbol =
      trace->symbol_of({type_of(derived.value), derived.value}, Constraint::none, origin.finish());
  record.outputs = {derived.symbol};
  trace->add_once(std::move(record), node, name);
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

// Large values that nothing reads are not computed in replays. Keras, for example, runs a recurrent
// cell on zeros only to learn its output's shape.
void ShapeTrace::finish(std::span<const int> wanted) {
  std::vector<bool> is_wanted(bindings_.size());
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    is_wanted[i] = constraints_[i] == Constraint::pinned || !is_weight(bindings_[i].value);
  }
  for (const int symbol : wanted) is_wanted[symbol] = true;
  for (Record& record : std::views::reverse(records_)) {
    if (record.kind != Record::Kind::node || record.outcome != NodeSpecialisation::Kind::folded)
      continue;
    if (!std::holds_alternative<ValueRule>(definition_of(record.node->op).rule) &&
        std::ranges::none_of(record.outputs, [&](int symbol) { return is_wanted[symbol]; })) {
      record.kind = Record::Kind::node_types;
    } else if (record.node->op != "Shape") {
      for (const int symbol : record.inputs) is_wanted[symbol] = true;
    }
  }
  has_changed_.resize(bindings_.size());
  symbols_ = {};
  known_records_ = {};
  modulo_symbols_ = {};
}

bool ShapeTrace::replay(std::span<const Operand> parameters, Device& host) {
  is_bound_.assign(bindings_.size(), false);
  return std::ranges::all_of(records_,
                             [&](const Record& record) { return run(record, parameters, host); });
}

void ShapeTrace::forget_changes() {
  has_changed_.assign(bindings_.size(), false);
}

std::size_t ShapeTrace::bytes() const {
  std::size_t bytes = records_.size() * (sizeof(Record) + (2 * sizeof(GraphNode)));
  for (std::size_t i = 0; i < bindings_.size(); ++i) {
    const bool is_own = constraints_[i] != Constraint::constant && has_value(bindings_[i]);
    bytes += sizeof(Binding) + (is_own ? bindings_[i].value.byte_size() : 0);
  }
  return bytes;
}

int ShapeTrace::symbol_of(Binding binding, Constraint constraint, const Fingerprint& origin) {
  Fingerprinter key;
  key.add_fingerprint(origin);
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

Fingerprint ShapeTrace::key_of(const Record& record, const GraphNode& node,
                               std::string_view rule_name) {
  Fingerprinter key;
  key.add_text(rule_name);
  key.add_text(node.op);
  key.add_text(node.device);
  key.add_attributes(node.attributes);
  for (const int symbol : record.inputs) key.add(symbol);
  return key.finish();
}

void ShapeTrace::add_once(Record record, const GraphNode& node, std::string_view rule_name) {
  if (!known_records_.insert(key_of(record, node, rule_name)).second) return;
  record.node = std::make_unique<const GraphNode>(
      GraphNode{.op = node.op, .attributes = node.attributes, .device = node.device});
  records_.push_back(std::move(record));
}

bool ShapeTrace::run(const Record& record, std::span<const Operand> parameters, Device& host) {
  const auto is_changed = [&](int symbol) { return has_changed_[symbol]; };
  if (record.kind != Record::Kind::parameter && std::ranges::none_of(record.inputs, is_changed) &&
      std::ranges::none_of(record.outputs, is_changed)) {
    for (const int symbol : record.outputs) is_bound_[symbol] = true;
    return true;
  }
  NodeSpecialisation outcome;
  switch (record.kind) {
    case Record::Kind::parameter:
      return bind(record.outputs[0], parameters[record.index].type,
                  parameters[record.index].constant);
    case Record::Kind::type_of:
      return bind(record.outputs[0], bindings_[record.inputs[0]].type, nullptr);
    case Record::Kind::node_types: outcome.types = infer_types(operation_of(record)); break;
    case Record::Kind::rule: outcome.values = {(*record.rule)(operation_of(record))}; break;
    case Record::Kind::node:
      outcome = specialise_node(operation_of(record), host);
      if (outcome.kind != record.outcome || outcome.input != record.index) return false;
  }
  auto symbol = record.outputs.begin();
  return outcome.types.size() + outcome.values.size() == record.outputs.size() &&
         std::ranges::all_of(outcome.types,
                             [&](const auto& type) { return bind(*symbol++, type, nullptr); }) &&
         std::ranges::all_of(outcome.values, [&](const Tensor& value) {
           return bind(*symbol++, type_of(value), &value);
         });
}

Operation ShapeTrace::operation_of(const Record& record) const {
  const std::span symbols(record.inputs);
  const std::size_t count = record.rule ? record.index : symbols.size();
  std::vector<Operand> operands;
  operands.reserve(count);
  for (const int symbol : symbols.first(count)) {
    const Binding& input = bindings_[symbol];
    operands.push_back({input.type, has_value(input) ? &input.value : nullptr});
  }
  Operation op(*record.node, std::move(operands));
  if (!record.rule) return op;
  Types outputs;
  for (const int symbol : symbols.subspan(count)) outputs.push_back(bindings_[symbol].type);
  op.set_outputs(std::move(outputs));
  return op;
}

bool ShapeTrace::bind(int symbol, const TensorType& type, const Tensor* value) {
  const bool was_bound = is_bound_[symbol];
  is_bound_[symbol] = true;
  Binding& binding = bindings_[symbol];
  if (matches(binding, type, value)) return true;
  if (was_bound || constraints_[symbol] != Constraint::none ||
      !broadcasts_alike(binding.type, type)) {
    return false;
  }
  binding.type = type;
  if (value != nullptr || has_value(binding)) binding.value = value != nullptr ? *value : Tensor();
  has_changed_[symbol] = true;
  return true;
}

void add_pinned_symbol(GraphNode& node, int symbol) {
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
