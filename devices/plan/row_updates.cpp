#include "devices/plan/row_updates.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "devices/plan/rewriter.hpp"

namespace troupe {
namespace {

constexpr std::string_view coordinate_scatter = "TensorScatter";

bool is_scatter(const GraphNode& node) {
  return node.op == "_ScatterRows" || node.op.starts_with(coordinate_scatter);
}

/// It hands on its first input, and needs only the types of its inputs.
bool only_checks(const GraphNode& node) {
  return node.op == "_Read" || node.op == "_OptimizerInputs";
}

// The scatters stay in the graph, for whatever needs a whole table. Pruning drops the rest.
class RowTracker {
 public:
  RowTracker(const Graph& graph, int first_variable)
      : graph_(&graph), first_variable_(first_variable), rewriter_(graph) {}

  std::vector<int> run(const VariableUse& use, Graph& result) {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) visit(i);
    std::vector<int> variables;
    std::vector<Value> rows;
    std::vector<Value>& results = rewriter_.target().results;
    for (const Value value : graph_->results) results.push_back(rewriter_.translate(value));
    for (int i = 0; i < std::ssize(use.writes); ++i) {
      const Table* table = table_of(graph_->results[i]);
      if (table == nullptr || !table->update || use.reads[table->variable] != use.writes[i])
        continue;
      variables.push_back(i);
      results[i] = table->base;
      rows.insert(rows.end(), {{*table->update, 0}, {*table->update, 1}});
    }
    results.insert(results.begin() + std::ssize(use.writes), rows.begin(), rows.end());
    result = prune(std::move(rewriter_.target()));
    return variables;
  }

 private:
  /// A variable's value, as its first one and the rows that have been written since.
  struct Table {
    int variable;
    Value base;
    /// The latest _UpdateRows, which has all of them.
    std::optional<int> update;
    /// Then its rows are of another length than those of a gather or a further scatter.
    bool is_by_coordinates = false;
  };

  const Table* table_of(Value value) const {
    const auto found = tables_.find(value.node);
    return found != tables_.end() ? &found->second : nullptr;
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
      if (old.op == "Shape" || table == nullptr || !table->update) node.inputs = check.inputs;
      if (table != nullptr && old.op != "Shape") {
        (tables_[index] = *table).base = rewriter_.target().add(std::move(check));
      }
    } else if (table != nullptr && is_scatter(old)) {
      track_scatter(index, node, *table);
    } else if (table != nullptr && table->update && !table->is_by_coordinates &&
               gathers_rows(old)) {
      node.inputs[0] = table->base;
      const Value before = rewriter_.target().add(node);
      node = {node.name,
              "_OverlayRows",
              {before, node.inputs[1], {*table->update, 0}, {*table->update, 1}}};
    }
    rewriter_.emit(index, std::move(node));
    if (old.op == parameter_op && parameter_index(old) >= first_variable_ && is_on_host(old)) {
      tables_[index] = {parameter_index(old) - first_variable_, rewriter_.translate({index, 0})};
    }
  }

  void track_scatter(int index, GraphNode node, Table table) {
    const bool is_by_coordinates = node.op != "_ScatterRows";
    if (!is_on_host(node) || (table.update && (is_by_coordinates || table.is_by_coordinates)))
      return;
    if (is_by_coordinates) {
      std::string combine = node.op.substr(coordinate_scatter.size());
      combine[0] = static_cast<char>(std::tolower(combine[0]));
      node.attributes.set("combine", combine);
    }
    node.attributes.set("by_coordinates", is_by_coordinates);
    node.op = "_UpdateRows";
    node.inputs[0] = table.base;
    if (table.update)
      node.inputs.insert(node.inputs.end(), {{*table.update, 0}, {*table.update, 1}});
    table.update = rewriter_.target().add(std::move(node)).node;
    table.is_by_coordinates = is_by_coordinates;
    tables_[index] = table;
  }

  static bool is_on_host(const GraphNode& node) {
    return node.device.find("GPU") == std::string::npos &&
           node.device.find("gpu") == std::string::npos;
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
  int first_variable_;
  Rewriter rewriter_;
  /// By the old node whose output it is.
  std::map<int, Table> tables_;
};

}  // namespace

std::vector<int> keep_rows_aside(PureFunction& function) {
  if (std::ranges::none_of(function.graph.nodes, is_scatter)) return {};
  const int first_variable =
      function.graph.parameters - static_cast<int>(function.variables.reads.size());
  Graph result;
  std::vector<int> variables =
      RowTracker(function.graph, first_variable).run(function.variables, result);
  if (!variables.empty()) function.graph = std::move(result);
  return variables;
}

}  // namespace troupe
