#include "runtime/eager/trace.hpp"

#include <algorithm>

#include "devices/ops/array/literal.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"
#include "runtime/core/access.hpp"

namespace troupe {
namespace {

constexpr int max_inputs = 1 << 20;

std::uint64_t next_trace_id() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

}  // namespace

Trace::Trace(int inputs, const std::vector<HandleDataPtr>& captures) : id_(next_trace_id()) {
  require(inputs >= 0 && inputs <= max_inputs, "a function cannot have {} inputs", inputs);
  for (int i = 0; i < inputs; ++i) {
    parameters_.push_back(graph_.add_parameter(fmt::format("input_{}", i)));
  }
  for (const HandleDataPtr& data : captures) capture(data);
}

void Trace::run(const ContextImplPtr& context, ResolvedOptions options, const Body& body) {
  options.trace = this;
  // Each call chooses its device, so the Scope in which the function is traced must not.
  options.device.clear();
  const ScopeFrame frame(context, options);
  Handles inputs;
  for (std::size_t i = 0; i + captures_.size() < parameters_.size(); ++i) {
    inputs.push_back(Access::handle(context, symbol(parameters_[i])));
  }
  const Handles outputs = body(inputs);
  const Inputs results(&context, outputs);
  for (const HandleDataPtr& data : results.data()) {
    const Value value = value_of(data, options);
    graph_.results.push_back(value);
  }
}

HandleDataList Trace::record(const EagerOperation& operation, const ResolvedOptions& options) {
  std::vector<Value> inputs = inputs_of(operation, options);
  const std::string device = to_string(DeviceName::parse(operation.device));
  HandleDataList outputs;
  if (operation.op != nullptr) {
    GraphNode node = operation.node();
    node.inputs = std::move(inputs);
    node.device = device;
    const int position = add(std::move(node)).node;
    for (int i = 0; i < operation.outputs; ++i) outputs.push_back(symbol({position, i}));
    return outputs;
  }
  const std::size_t first = graph_.nodes.size();
  for (const Value result : splice(operation.function->graph, inputs, graph_)) {
    outputs.push_back(symbol(result));
  }
  for (GraphNode& node : std::span(graph_.nodes).subspan(first)) {
    node.name = fmt::format("{}_{}/{}", operation.name(), first, node.name);
    if (node.device.empty()) node.device = device;
    if (task_of(node.device).empty()) node.device = task_of(device) + node.device;
  }
  return outputs;
}

Value Trace::capture(const HandleDataPtr& data) {
  const auto found = std::ranges::find_if(captures_, [&](const HandleDataPtr& other) {
    return other == data || (data->storage && other->storage == data->storage);
  });
  if (found != captures_.end()) return *(parameters_.end() - (captures_.end() - found));
  captures_.push_back(data);
  return parameters_.emplace_back(graph_.add_parameter("captured"));
}

Value Trace::value_of(const HandleDataPtr& data, const ResolvedOptions& options) {
  wait_until_ready(*data, options);
  data->producer.throw_if_failed();
  if (data->kind == HandleData::Kind::symbol && data->trace == id_) return data->symbol;
  // A variant has no bytes to make a constant of.
  if (data->kind == HandleData::Kind::symbol || data->kind == HandleData::Kind::variable ||
      data->kind == HandleData::Kind::remote || data->value.dtype() == DType::variant) {
    return capture(data);
  }
  const bool is_literal = data->kind == HandleData::Kind::literal;
  return add(
      {.op = "Const",
       .attributes = {{"value", is_literal ? literal_alone(data->value) : to_host(data->value)}}});
}

std::vector<Value> Trace::inputs_of(const EagerOperation& operation,
                                    const ResolvedOptions& options) {
  std::vector<Value> values;
  const std::optional<std::size_t> typed = operation.typed_input();
  for (const HandleDataPtr& data : operation.inputs) {
    if (typed && data->is_ready() && data->kind == HandleData::Kind::literal) {
      values.push_back(add({.op = std::string(literal_op),
                            .inputs = {value_of(operation.inputs[*typed], options)},
                            .attributes = {{"value", data->value}},
                            .device = task_of(operation.device)}));
    } else {
      values.push_back(value_of(data, options));
    }
  }
  return values;
}

HandleDataPtr Trace::symbol(Value value) const {
  auto data = std::make_shared<HandleData>();
  data->kind = HandleData::Kind::symbol;
  data->trace = id_;
  data->symbol = value;
  return data;
}

Value Trace::add(GraphNode node) {
  node.name = fmt::format("{}_{}", node.op, graph_.nodes.size());
  return graph_.add(std::move(node));
}

}  // namespace troupe
