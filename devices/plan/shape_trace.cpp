#include "devices/plan/shape_trace.hpp"

#include <algorithm>
#include <cstring>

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

class ShapeTrace::Replay {
 public:
  Replay(const ShapeTrace& trace, const Bindings& previous)
      : trace_(&trace), previous_(&previous), bindings_(previous), is_bound_(previous.size()) {}

  bool run(const Step& step, std::span<const Operand> parameters, Device& host) {
    if (step.kind == Step::Kind::parameter) {
      const auto& [type, value] = parameters[step.index];
      return bind(step.outputs[0], type, value);
    }
    const auto is_unchanged = [&](int symbol) { return bindings_[symbol] == (*previous_)[symbol]; };
    if (std::ranges::all_of(step.inputs, is_unchanged)) {
      return std::ranges::all_of(step.outputs, [&](int symbol) {
        is_bound_[symbol] = true;
        return is_unchanged(symbol);
      });
    }
    if (step.kind == Step::Kind::type_of) {
      return bind(step.outputs[0], bindings_[step.inputs[0]]->type, nullptr);
    }
    return judge_again(step, host);
  }

  Bindings finish() { return std::move(bindings_); }

 private:
  bool judge_again(const Step& step, Device& host) {
    std::vector<Operand> operands;
    operands.reserve(step.inputs.size());
    for (const int symbol : step.inputs) {
      const Binding& input = *bindings_[symbol];
      operands.push_back({input.type, has_value(input) ? &input.value : nullptr});
    }
    const Verdict verdict = judge({step.node, std::move(operands)}, host);
    if (verdict.kind != step.verdict || verdict.input != step.index ||
        verdict.types.size() + verdict.values.size() != step.outputs.size()) {
      return false;
    }
    auto symbol = step.outputs.begin();
    return std::ranges::all_of(verdict.types,
                               [&](const auto& type) { return bind(*symbol++, type, nullptr); }) &&
           std::ranges::all_of(verdict.values, [&](const Tensor& value) {
             return bind(*symbol++, type_of(value), &value);
           });
  }

  bool bind(int symbol, const TensorType& type, const Tensor* value) {
    const bool was_bound = is_bound_[symbol];
    is_bound_[symbol] = true;
    std::shared_ptr<const Binding>& binding = bindings_[symbol];
    if (holds(*binding, type, value)) return true;
    if (was_bound || trace_->freedoms_[symbol] != Freedom::open || !is_alike(binding->type, type)) {
      return false;
    }
    binding = std::make_shared<const Binding>(Binding{type, value != nullptr ? *value : Tensor()});
    return true;
  }

  const ShapeTrace* trace_;
  const Bindings* previous_;
  Bindings bindings_;
  std::vector<bool> is_bound_;
};

int ShapeTrace::add_parameter(int index, const Operand& parameter) {
  const Tensor value = parameter.constant != nullptr ? *parameter.constant : Tensor();
  const int symbol = symbol_of({parameter.type, value}, Freedom::open);
  steps_.push_back({.kind = Step::Kind::parameter, .index = index, .outputs = {symbol}});
  return symbol;
}

std::vector<int> ShapeTrace::add(const GraphNode& node, const Graph& graph,
                                 const Verdict& verdict) {
  const auto is_fixed = [&](Value input) { return graph.symbol(input) == no_symbol; };
  if (std::ranges::all_of(node.inputs, is_fixed)) return {};
  // Replays keep all ranks and dtypes.
  if (node.op == "Rank" || node.op == "_HasValue") return {};
  const bool may_fold =
      std::ranges::all_of(node.inputs, [&](Value input) { return graph.known(input) != nullptr; });
  Step step{Step::Kind::node, verdict.input, verdict.kind};
  for (const Value input : node.inputs) {
    const Tensor* constant = graph.constant(input);
    // An op that only reshapes its first input folds whatever the others are.
    const bool is_read = constant != nullptr && (may_fold || !is_weight(*constant) ||
                                                 verdict.kind == Verdict::Kind::folded);
    step.inputs.push_back(
        is_fixed(input)
            ? symbol_of({*graph.type(input), is_read ? *constant : Tensor()}, Freedom::fixed)
            : graph.symbol(input));
  }
  for (const TensorType& type : verdict.types)
    step.outputs.push_back(symbol_of({type}, Freedom::open));
  for (const Tensor& value : verdict.values) {
    step.outputs.push_back(symbol_of({type_of(value), value}, Freedom::open));
  }
  step.node = {.op = node.op, .attributes = node.attributes, .device = node.device};
  Fingerprinter key;
  key.add_node(step.node);
  for (const int symbol : step.inputs) key.add(symbol);
  if (known_steps_.insert(key.finish()).second) steps_.push_back(step);
  return std::move(step.outputs);
}

int ShapeTrace::type_symbol(int symbol) {
  if (symbol == no_symbol || !has_value(*recorded_[symbol])) return symbol;
  const int type = symbol_of({recorded_[symbol]->type}, Freedom::open);
  steps_.push_back({.kind = Step::Kind::type_of, .inputs = {symbol}, .outputs = {type}});
  return type;
}

void ShapeTrace::pin(int symbol) {
  if (symbol != no_symbol) freedoms_[symbol] = Freedom::pinned;
}

std::optional<ShapeTrace::Bindings> ShapeTrace::replay(std::span<const Operand> parameters,
                                                       const Bindings& previous,
                                                       Device& host) const {
  Replay replay(*this, previous);
  for (const Step& step : steps_) {
    if (!replay.run(step, parameters, host)) return {};
  }
  return replay.finish();
}

std::size_t ShapeTrace::bytes() const {
  std::size_t bytes = steps_.size() * 2 * sizeof(Step);
  // Each is held as it was recorded, and as the latest replay gave it.
  for (std::size_t i = 0; i < recorded_.size(); ++i) {
    const bool is_own = freedoms_[i] != Freedom::fixed && has_value(*recorded_[i]);
    bytes += 2 * (sizeof(Binding) + (is_own ? recorded_[i]->value.byte_size() : 0));
  }
  return bytes;
}

int ShapeTrace::symbol_of(Binding binding, Freedom freedom) {
  Fingerprinter key;
  key.add(freedom);
  key.add_type(binding.type.dtype, binding.type.shape);
  if (has_value(binding)) {
    const bool is_known_by_address = binding.type.dtype == DType::variant ||
                                     (freedom == Freedom::fixed && is_weight(binding.value));
    is_known_by_address ? key.add(binding.value.data()) : key.add_values(binding.value);
  }
  const auto [entry, is_new] = symbols_.try_emplace(key.finish(), recorded_.size());
  if (is_new) {
    recorded_.push_back(std::make_shared<const Binding>(std::move(binding)));
    freedoms_.push_back(freedom);
  }
  return entry->second;
}

void pin_in(GraphNode& node, int symbol) {
  if (symbol == no_symbol) return;
  Ints symbols = node.attributes.get(pinned_symbols_attribute, Ints());
  symbols.push_back(symbol);
  node.attributes.set(std::string(pinned_symbols_attribute), std::move(symbols));
}

bool is_shape_argument(const Graph& graph, Value value) {
  const GraphNode& node = graph.nodes[value.node];
  return node.op == shape_constant_op && !holds_objects(node.types->front().dtype) &&
         node.types->front().byte_size() <= max_shape_argument_bytes;
}

}  // namespace troupe
