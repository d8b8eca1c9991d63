#include "runtime/eager/trace.hpp"

#include <algorithm>

#include "devices/ops/array/literal.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/fail.hpp"
#include "runtime/internals.hpp"

namespace troupe {
namespace {

constexpr int max_inputs = 1 << 20;

std::uint64_t next_trace_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

Trace::Trace(int inputs, const std::vector<SlotPtr>& captures) : id_(next_trace_id()) {
  require(inputs >= 0 && inputs <= max_inputs, "a function cannot have {} inputs", inputs);
  for (int i = 0; i < inputs; ++i) {
    parameters_.push_back(graph_.add_parameter(fmt::format("input_{}", i)));
  }
  for (const SlotPtr& slot : captures) capture(slot);
}

void Trace::run(const CorePtr& core, Settings settings, const Body& body) {
  settings.trace = this;
  // The device of a call is not the business of the Scope in which the function was traced.
  settings.device.clear();
  const Frame frame(core, settings);
  Handles inputs;
  for (std::size_t i = 0; i + captures_.size() < parameters_.size(); ++i) {
    inputs.push_back(Internals::handle(core, symbol(parameters_[i])));
  }
  const Handles outputs = body(inputs);
  const Inputs results(&core, outputs);
  for (const SlotPtr& slot : results.slots()) {
    const Value value = value_of(slot, settings);
    graph_.results.push_back(value);
  }
}

Slots Trace::record(const Request& request, const Settings& settings) {
  std::vector<Value> inputs = inputs_of(request, settings);
  const std::string device = to_string(DeviceName::parse(request.device));
  Slots outputs;
  if (request.op != nullptr) {
    GraphNode node = request.node();
    node.inputs = std::move(inputs);
    node.device = device;
    const int position = add(std::move(node)).node;
    for (int i = 0; i < request.outputs; ++i) outputs.push_back(symbol({position, i}));
    return outputs;
  }
  const std::size_t first = graph_.nodes.size();
  for (const Value result : splice(request.function->graph, inputs, graph_)) {
    outputs.push_back(symbol(result));
  }
  for (GraphNode& node : std::span(graph_.nodes).subspan(first)) {
    node.name = fmt::format("{}_{}/{}", request.name(), first, node.name);
    if (node.device.empty()) node.device = device;
    if (task_of(node.device).empty()) node.device = task_of(device) + node.device;
  }
  return outputs;
}

Value Trace::capture(const SlotPtr& slot) {
  const auto found = std::ranges::find_if(captures_, [&](const SlotPtr& other) {
    return other == slot || (slot->storage && other->storage == slot->storage);
  });
  if (found != captures_.end()) return *(parameters_.end() - (captures_.end() - found));
  captures_.push_back(slot);
  return parameters_.emplace_back(graph_.add_parameter("captured"));
}

Value Trace::value_of(const SlotPtr& slot, const Settings& settings) {
  slot->wait(settings);
  if (slot->kind == Slot::Kind::symbol && slot->trace == id_) return slot->symbol;
  if (slot->kind == Slot::Kind::symbol || slot->kind == Slot::Kind::variable ||
      slot->kind == Slot::Kind::remote) {
    return capture(slot);
  }
  slot->require_value();
  const bool is_literal = slot->kind == Slot::Kind::literal;
  return add(
      {.op = "Const",
       .attributes = {{"value", is_literal ? literal_alone(slot->value) : to_host(slot->value)}}});
}

std::vector<Value> Trace::inputs_of(const Request& request, const Settings& settings) {
  std::vector<Value> values;
  const std::optional<std::size_t> typed = request.typed_input();
  for (const SlotPtr& slot : request.inputs) {
    if (typed && slot->ready() && slot->kind == Slot::Kind::literal) {
      values.push_back(add({.op = std::string(literal_op),
                            .inputs = {value_of(request.inputs[*typed], settings)},
                            .attributes = {{"value", slot->value}},
                            .device = task_of(request.device)}));
    } else {
      values.push_back(value_of(slot, settings));
    }
  }
  return values;
}

SlotPtr Trace::symbol(Value value) const {
  auto slot = std::make_shared<Slot>();
  slot->kind = Slot::Kind::symbol;
  slot->trace = id_;
  slot->symbol = value;
  return slot;
}

Value Trace::add(GraphNode node) {
  node.name = fmt::format("{}_{}", node.op, graph_.nodes.size());
  return graph_.add(std::move(node));
}

}  // namespace troupe
