#include "devices/plan/passes/row_updates.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "devices/plan/passes/row_updates_control.hpp"
#include "messages/core/device_name.hpp"

namespace troupe {
namespace {

constexpr std::string_view coordinate_scatter = "TensorScatter";

bool is_scatter(const GraphNode& node) {
  return node.op == "_ScatterRows" || node.op.starts_with(coordinate_scatter);
}

bool has_scatter(const Graph& graph) {
  bool found = false;
  for_each_node(graph, [&](const GraphNode& node) { found = found || is_scatter(node); });
  return found;
}

/// Whether the node returns its first input, and reads only its inputs' types.
bool only_checks(const GraphNode& node) {
  return node.op == "_Read" || node.op == "_OptimizerInputs";
}

bool is_on_host(const GraphNode& node) {
  return DeviceName::parse(node.device).type.value_or("CPU") == "CPU";
}

/// A variable's value, as an earlier one and the rows that have been written since.
struct Table {
  /// The parameter that holds the variable's initial value.
  int parameter;
  Value base;
  std::optional<PendingRows> pending;
  bool is_updated = false;
  /// Set after a TensorScatter op, whose rows may differ in length from those of a gather or of
  /// another scatter.
  bool is_by_coordinates = false;
};

/// Memoises rewrites by control flow node and table inputs, because each level of nesting asks
/// again.
using Rewrites =
    std::map<std::pair<const GraphNode*, std::vector<int>>, std::optional<RowUpdateControl>>;

// The original scatters stay in the graph for nodes that need a whole table. Pruning drops the
// rest.
class RowTracker {
 public:
  /// Tracks the tables in `parameters`. A body also takes their pending rows, after its other
  /// parameters.
  RowTracker(const Graph& graph, std::span<const int> parameters, bool is_body, Rewrites& rewrites)
      : graph_(&graph), rewrites_(&rewrites), rewriter_(graph) {
    std::map<int, std::optional<PendingRows>> given;
    for (const int parameter : parameters) {
      given[parameter] = is_body ? std::optional(add_pending_parameters(target())) : std::nullopt;
    }
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      const GraphNode& node = graph.nodes[i];
      if (node.op != parameter_op || !given.contains(parameter_index(node)) || !is_on_host(node)) {
        visit(i);
        continue;
      }
      const Table& table = tables_[{i, 0}] = {parameter_index(node), target().add(node),
                                              given[parameter_index(node)]};
      rewriter_.replace(i, {whole(table)});
    }
  }

  const Table* table_of(Value value) const {
    const auto found = tables_.find(value);
    return found != tables_.end() ? &found->second : nullptr;
  }

  /// Replaces the results at `positions` by their bases, and inserts their pending rows before
  /// `next`.
  Graph finish(std::span<const int> positions, std::size_t next) {
    std::vector<Value>& results = target().results;
    for (const Value value : graph_->results) results.push_back(rewriter_.translate(value));
    std::vector<Value> rows;
    for (const int position : positions) {
      const Table& table = tables_.at(graph_->results[position]);
      results[position] = table.base;
      std::ranges::copy(table.pending.value(), std::back_inserter(rows));
    }
    results.insert(results.begin() + static_cast<std::ptrdiff_t>(next), rows.begin(), rows.end());
    return prune(std::move(target()));
  }

 private:
  Graph& target() { return rewriter_.target(); }

  Value whole(const Table& table) {
    return table.pending ? add_whole_table(target(), table.base, *table.pending) : table.base;
  }

  void visit(int index) {
    const GraphNode& old = graph_->nodes[index];
    GraphNode node = rewriter_.translated(index);
    const Table* table = old.inputs.empty() ? nullptr : table_of(old.inputs[0]);
    if (only_checks(old) || old.op == "Shape") {
      GraphNode check = node;
      for (std::size_t i = 0; i < old.inputs.size(); ++i) {
        if (const Table* other = table_of(old.inputs[i])) check.inputs[i] = other->base;
      }
      if (old.op == "Shape" || table == nullptr || !table->pending) node.inputs = check.inputs;
      if (table != nullptr && old.op != "Shape") {
        (tables_[{index, 0}] = *table).base = target().add(std::move(check));
      }
    } else if (table != nullptr && is_scatter(old)) {
      track_scatter(index, node, *table);
    } else if (table != nullptr && table->pending && !table->is_by_coordinates &&
               gathers_rows(old)) {
      node.inputs[0] = table->base;
      const auto [positions, rows] = *table->pending;
      node = {node.name, "_OverlayRows", {target().add(node), node.inputs[1], positions, rows}};
    } else if (definition_of(old.op).family == Family::control && track_control(index, node)) {
      return;
    }
    rewriter_.emit(index, std::move(node));
  }

  void track_scatter(int index, GraphNode node, Table table) {
    const bool is_by_coordinates = node.op != "_ScatterRows";
    if (!is_on_host(node) || (table.pending && (is_by_coordinates || table.is_by_coordinates)))
      return;
    if (is_by_coordinates) {
      std::string combine = node.op.substr(coordinate_scatter.size());
      combine[0] = static_cast<char>(std::tolower(combine[0]));
      node.attributes.set("combine", combine);
    }
    node.attributes.set("by_coordinates", is_by_coordinates);
    node.op = "_UpdateRows";
    node.inputs[0] = table.base;
    if (table.pending) std::ranges::copy(*table.pending, std::back_inserter(node.inputs));
    const int update = target().add(std::move(node)).node;
    tables_[{index, 0}] = {table.parameter, table.base, PendingRows{{{update, 0}, {update, 1}}},
                           true, is_by_coordinates};
  }

  /// Passes pending rows through the bodies of `node`. Returns false if no table would benefit.
  bool track_control(int index, const GraphNode& node) {
    const std::vector<Value>& old_inputs = graph_->nodes[index].inputs;
    const Control control = Control::of(node);
    const auto scatters = [&](const std::string& body) {
      return has_scatter(*node.attributes.get<GraphPtr>(body));
    };
    if (!node.device.empty() || std::ranges::none_of(control.attributes, scatters)) return false;
    std::vector<int> inputs;
    for (int i = control.first_argument(); i < std::ssize(old_inputs); ++i) {
      const Table* table = table_of(old_inputs[i]);
      if (table != nullptr && !table->is_by_coordinates && rewrite_of(index, {i})) {
        inputs.push_back(i);
      }
    }
    if (inputs.empty()) return false;
    RowUpdateControl by_rows = rewrite_of(index, inputs).value();
    by_rows.node.inputs = node.inputs;
    for (const int input : inputs) {
      const Table& table = tables_.at(old_inputs[input]);
      by_rows.node.inputs[input] = table.base;
      std::ranges::copy(table.pending ? *table.pending : add_no_rows(target()),
                        std::back_inserter(by_rows.node.inputs));
    }
    const int chosen = add_cheaper_update(target(), node, by_rows);
    std::vector<Value> outputs(by_rows.own_outputs);
    for (int i = 0; i < by_rows.own_outputs; ++i) outputs[i] = {chosen, i};
    for (int next = by_rows.own_outputs; const auto [input, output] : by_rows.tables) {
      const Table table{tables_.at(old_inputs[input]).parameter, outputs[output],
                        PendingRows{{{chosen, next}, {chosen, next + 1}}}, true};
      outputs[output] = whole(tables_[{index, output}] = table);
      next += 2;
    }
    rewriter_.replace(index, std::move(outputs));
    return true;
  }

  const std::optional<RowUpdateControl>& rewrite_of(int index, const std::vector<int>& inputs) {
    const GraphNode& node = graph_->nodes[index];
    const auto [entry, is_new] = rewrites_->try_emplace({&node, inputs});
    if (is_new) entry->second = with_pending_rows(node, inputs);
    return entry->second;
  }

  /// Returns nothing unless the bodies scatter into each of `inputs`, and need none of them whole.
  std::optional<RowUpdateControl> with_pending_rows(const GraphNode& node,
                                                    const std::vector<int>& inputs) {
    const Control control = Control::of(node);
    std::vector<int> parameters;
    for (const int input : inputs) parameters.push_back(input - control.first_argument());
    RowUpdateControl by_rows{node};
    std::vector<int> agreed = control.is_loop() ? inputs : std::vector<int>();
    bool is_updated = false;
    for (int i = 0; i < control.bodies(); ++i) {
      const Graph& body = control.body(node, i);
      const bool is_condition = control.is_loop() && i == 0;
      RowTracker tracker(body, parameters, true, *rewrites_);
      const auto outputs = is_condition ? std::vector<int>() : tracker.find_results(parameters);
      if (is_condition ? body.results.size() > 1 : outputs.size() < inputs.size()) return {};
      if (!is_condition && !agreed.empty() && outputs != agreed) return {};
      if (!is_condition) agreed = outputs;
      for (const int output : outputs) {
        is_updated = is_updated || tracker.table_of(body.results[output])->is_updated;
      }
      Graph changed = tracker.finish(outputs, body.results.size());
      if (std::ranges::count(changed.nodes, whole_table_op, &GraphNode::op) > 0) return {};
      by_rows.own_outputs = static_cast<int>(body.results.size());
      by_rows.node.attributes.set(control.attributes[i],
                                  std::make_shared<const Graph>(std::move(changed)));
    }
    if (!is_updated) return {};
    for (std::size_t i = 0; i < inputs.size(); ++i)
      by_rows.tables.push_back({inputs[i], agreed[i]});
    return by_rows;
  }

  /// For each of `parameters` that reaches a result, the position of the last such result.
  std::vector<int> find_results(std::span<const int> parameters) const {
    std::vector<int> positions;
    for (const int parameter : parameters) {
      for (int i = static_cast<int>(graph_->results.size()) - 1; i >= 0; --i) {
        const Table* table = table_of(graph_->results[i]);
        if (table == nullptr || table->parameter != parameter) continue;
        positions.push_back(i);
        break;
      }
    }
    return positions;
  }

  bool gathers_rows(const GraphNode& node) const {
    if (node.op != "GatherV2" || node.attributes.get<std::int64_t>("batch_dims", 0) != 0)
      return false;
    const Tensor* axis = graph_->constant(node.inputs[2]);
    const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
    return axis != nullptr && is_on_host(node) &&
           std::ranges::all_of(
               std::span(static_cast<const std::byte*>(axis->data()), axis->byte_size()), is_zero);
  }

  const Graph* graph_;
  Rewrites* rewrites_;
  Rewriter rewriter_;
  /// The tracked tables, by their values in the old graph.
  std::map<Value, Table> tables_;
};

}  // namespace

std::vector<int> defer_row_updates(FunctionalGraph& function) {
  if (!has_scatter(function.graph)) return {};
  const auto& [reads, writes, returned] = function.variables;
  const int first = function.graph.parameters - static_cast<int>(reads.size());
  std::vector<int> parameters;
  for (int i = first; i < function.graph.parameters; ++i) parameters.push_back(i);
  Rewrites rewrites;
  RowTracker tracker(function.graph, parameters, false, rewrites);
  std::vector<int> variables;
  for (int i = 0; i < std::ssize(writes); ++i) {
    const Table* table = tracker.table_of(function.graph.results[i]);
    if (table != nullptr && table->is_updated && reads[table->parameter - first] == writes[i]) {
      variables.push_back(i);
    }
  }
  if (!variables.empty()) function.graph = tracker.finish(variables, writes.size());
  return variables;
}

}  // namespace troupe
