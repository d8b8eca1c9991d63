#include "devices/plan/passes/row_updates_control.hpp"

#include "devices/ops/control/control.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe {
namespace {

// Costs are in elements that could be copied in the same time.

/// The cost of compiling plans for a new number of pending rows.
constexpr std::int64_t cost_of_new_shapes = 1 << 17;

Value add_number(Graph& graph, std::int64_t number) {
  return graph.add_constant("cost", Tensor::scalar(number));
}

/// Takes `cost_of_new_shapes` from `budget`, and applies `op` for the size of each of `tensors`.
Value adjust_budget(Graph& graph, Value budget, const std::string& op,
                    std::span<const Value> tensors) {
  budget = graph.add({"budget", "Sub", {budget, add_number(graph, cost_of_new_shapes)}});
  for (const Value tensor : tensors) {
    const Value size = graph.add({"size", "Size", {tensor}, {{"out_type", DType::int64}}});
    budget = graph.add({"budget", op, {budget, size}});
  }
  return budget;
}

/// Adds the budget: how much pending rows may cost before copying the tables among `inputs` would
/// have been cheaper.
Value add_budget(Graph& graph, std::span<const Value> inputs, const RowUpdateControl& by_rows) {
  std::vector<Value> bases;
  for (const RowUpdateControl::Ports ports : by_rows.tables) bases.push_back(inputs[ports.input]);
  return adjust_budget(graph, add_number(graph, 0), "AddV2", bases);
}

/// A graph that returns its parameters.
Graph identity(std::size_t parameters) {
  Graph graph;
  for (std::size_t i = 0; i < parameters; ++i)
    graph.results.push_back(graph.add_parameter("value"));
  return graph;
}

std::vector<Value> outputs_of(Value first, std::size_t count) {
  std::vector<Value> outputs(count, first);
  for (int i = 0; Value & output : outputs) output.output = i++;
  return outputs;
}

GraphPtr shared(Graph graph) {
  return std::make_shared<const Graph>(std::move(graph));
}

Value add_if_budget(Graph& graph, std::string name, Value budget, std::vector<Value> arguments,
                    Graph with_some, Graph without) {
  arguments.insert(arguments.begin(), graph.add({name, "Greater", {budget, add_number(graph, 0)}}));
  return graph.add({std::move(name),
                    "If",
                    std::move(arguments),
                    {{"then_branch", shared(std::move(with_some))},
                     {"else_branch", shared(std::move(without))}}});
}

/// Applies the pending rows, runs `original`, and returns no rows.
Graph update_by_copy(GraphNode original, const RowUpdateControl& by_rows) {
  Graph graph = identity(by_rows.node.inputs.size());
  auto next = graph.results.begin() + std::ssize(original.inputs);
  original.inputs.assign(graph.results.begin(), next);
  for (const RowUpdateControl::Ports ports : by_rows.tables) {
    Value& table = original.inputs[ports.input];
    table = add_whole_table(graph, table, {next[0], next[1]});
    next += 2;
  }
  graph.results = outputs_of(graph.add(std::move(original)), by_rows.own_outputs);
  for (std::size_t i = 0; i < by_rows.tables.size(); ++i) {
    std::ranges::copy(add_no_rows(graph), std::back_inserter(graph.results));
  }
  return graph;
}

/// Adds a budget as the loop's last value. Each iteration spends the size of its pending rows, and
/// the loop stops when the budget is gone.
GraphNode within_budget(const RowUpdateControl& by_rows) {
  GraphNode loop = by_rows.node;
  const Control control = Control::of(loop);
  const std::size_t values = loop.inputs.size();

  Graph condition = identity(values);
  Graph exhausted = identity(values);
  exhausted.results = {exhausted.add_constant("spent", Tensor::scalar(false))};
  condition.results = {add_if_budget(condition, loop.name, condition.add_parameter("budget"),
                                     condition.results, control.body(loop, 0),
                                     std::move(exhausted))};

  Graph body = control.body(loop, 1);
  std::vector<Value> rows;
  for (std::size_t i = by_rows.own_outputs + 1; i < values; i += 2) rows.push_back(body.results[i]);
  body.results.push_back(adjust_budget(body, body.add_parameter("budget"), "Sub", rows));

  loop.attributes.set(control.attributes[0], shared(std::move(condition)));
  loop.attributes.set(control.attributes[1], shared(std::move(body)));
  return loop;
}

/// Each iteration copies all pending rows. Once that has cost as much as copying the tables, the
/// remaining iterations update such a copy instead.
Graph update_rows_then_copy(const GraphNode& original, const RowUpdateControl& by_rows) {
  const std::size_t values = by_rows.node.inputs.size();
  Graph graph = identity(values);
  GraphNode loop = within_budget(by_rows);
  loop.inputs = graph.results;
  loop.inputs.push_back(add_budget(graph, graph.results, by_rows));
  const Value first = graph.add(std::move(loop));
  const Value rest =
      add_if_budget(graph, original.name, {first.node, static_cast<int>(values)},
                    outputs_of(first, values), identity(values), update_by_copy(original, by_rows));
  graph.results = outputs_of(rest, values);
  return graph;
}

Graph update_rows_only(const RowUpdateControl& by_rows) {
  Graph graph = identity(by_rows.node.inputs.size());
  GraphNode node = by_rows.node;
  node.inputs = graph.results;
  graph.results =
      outputs_of(graph.add(std::move(node)), by_rows.own_outputs + (2 * by_rows.tables.size()));
  return graph;
}

}  // namespace

PendingRows add_pending_parameters(Graph& graph) {
  return {graph.add_parameter("positions"), graph.add_parameter("rows")};
}

PendingRows add_no_rows(Graph& graph) {
  const auto empty = [](DType dtype, const Shape& shape) {
    return Tensor::build(dtype, shape, [](void*) {});
  };
  return {graph.add_constant("positions", empty(DType::int64, {0})),
          graph.add_constant("rows", empty(DType::float32, {0, 0}))};
}

Value add_whole_table(Graph& graph, Value base, PendingRows pending) {
  return graph.add(
      {graph.nodes[base.node].name, std::string(whole_table_op), {base, pending[0], pending[1]}});
}

// The sizes are known when the graph is specialised, and then only one branch is left.
int add_cheaper_update(Graph& graph, const GraphNode& original, const RowUpdateControl& by_rows) {
  const std::vector<Value>& inputs = by_rows.node.inputs;
  Graph large = Control::of(original).is_loop() ? update_rows_then_copy(original, by_rows)
                                                : update_rows_only(by_rows);
  return add_if_budget(graph, original.name, add_budget(graph, inputs, by_rows), inputs,
                       std::move(large), update_by_copy(original, by_rows))
      .node;
}

}  // namespace troupe
