#include <algorithm>
#include <set>

#include "devices/ops/control.hpp"
#include "devices/ops/fused.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/body_constants.hpp"
#include "devices/plan/formulas.hpp"
#include "devices/plan/specialise.hpp"
#include "devices/plan/step_count.hpp"
#include "messages/dtypes.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

/// About 50 ms. A scan is one kernel, so it does not pause for other runs.
constexpr double max_work = 2.5e9;
/// Each round finds the loops whose shapes follow from those of the round before.
constexpr int max_rounds = 16;

bool can_be_in_a_kernel(const GraphNode& node) {
  const Family family = definition_of(node.op).family;
  return family != Family::control && family != Family::exchange && family != Family::custom &&
         !has_side_effects(node);
}

bool holds_numbers(const GraphNode& node) {
  return node.types && std::ranges::none_of(*node.types, holds_objects, &TensorType::dtype);
}

/// Whether a list op's element shape and dtype allow `row`.
bool admits(const Graph& graph, const GraphNode& node, int shape_input, const TensorType& row) {
  const Tensor* stated = graph.constant(node.inputs[shape_input]);
  if (stated == nullptr || stated->dtype() != DType::int32 ||
      node.attributes.get("element_dtype", DType::invalid) != row.dtype) {
    return false;
  }
  const Ints dims(stated->values<std::int32_t>().begin(), stated->values<std::int32_t>().end());
  if (stated->shape().rank() == 0) return dims[0] == -1;
  return stated->shape().rank() == 1 && PartialShape{dims}.admits(row.shape);
}

/// Works out whether one While can be a scan.
class Scanner {
 public:
  Scanner(const Graph& graph, int index)
      : graph_(&graph),
        index_(index),
        loop_(&graph.nodes[index]),
        step_(&Control::of(*loop_).body(*loop_, 1)) {}

  bool run(Device& host) {
    const std::optional<std::int64_t> steps = count_steps(*graph_, *loop_);
    if (!steps || *steps < 1 || !std::ranges::all_of(step_->nodes, can_be_in_a_kernel))
      return false;
    scan_.steps = *steps;
    Graph step = *step_;
    step.results.clear();
    std::vector<Operand> parameters;
    const std::vector<bool> invariants = find_invariants(*loop_);
    for (int value = 0; value < std::ssize(invariants); ++value) {
      const TensorType* type = graph_->type(loop_->inputs[value]);
      parameters.push_back({type != nullptr ? *type : TensorType()});
      if (invariants[value] && type != nullptr) read_in_place(value, step, parameters.back().type);
      if (invariants[value] || is_sunk(value)) continue;
      const std::optional<Value> result = type != nullptr ? step_->results[value] : row_of(value);
      if (!result) return false;
      step.results.push_back(*result);
      scan_.next.push_back(type != nullptr ? value : Scan::stacked);
      values_.push_back(value);
    }
    // A fault is for the loop to report, if it gets that far.
    if (!attempt([&] { step = specialise(prune(step), parameters, host); }).ok()) return false;
    scan_.step = std::make_shared<const Graph>(merge_duplicates(step));
    return std::ranges::all_of(scan_.step->nodes, holds_numbers) && find_types() &&
           scan_.work() <= max_work && is_worth_copying();
  }

  /// Returns the values that are now tensors in the place of lists.
  std::vector<Value> emit(Rewriter& rewriter) const {
    GraphNode node = rewriter.translated(index_);
    std::vector<Value> outputs = node.inputs;
    // Lists, and the weights that the step has its own copies of, need not be kept.
    std::ranges::fill(node.inputs, rewriter.target().add_constant(node.name, Tensor::scalar(0)));
    for (const GraphNode& inner : scan_.step->nodes) {
      if (inner.op == parameter_op)
        node.inputs[parameter_index(inner)] = outputs[parameter_index(inner)];
    }
    const Value scan = rewriter.target().add(
        {node.name, std::string(Scan::op), node.inputs, scan_.to_attributes(), types_});
    std::vector<Value> stacks;
    for (int i = 0; i < std::ssize(values_); ++i) {
      outputs[values_[i]] = {scan.node, i};
      if (scan_.next[i] == Scan::stacked) stacks.push_back({index_, values_[i]});
    }
    rewriter.replace(index_, std::move(outputs));
    return stacks;
  }

 private:
  const GraphNode& initial(int value) const { return graph_->nodes[loop_->inputs[value].node]; }

  /// Makes a sequence of an invariant value, if each step only gathers the row of its own number.
  void read_in_place(int value, Graph& step, TensorType& type) {
    if (type.shape.rank() == 0 || type.shape[0] < scan_.steps) return;
    const auto is_it = [&](Value input) { return parameter_of(step, input) == value; };
    std::vector<GraphNode*> readers;
    for (GraphNode& node : step.nodes) {
      if (std::ranges::none_of(node.inputs, is_it)) continue;
      if (!gathers_own_row(node) || !is_it(node.inputs[0])) return;
      readers.push_back(&node);
    }
    if (std::ranges::count_if(step_->results, is_it) > 1) return;
    for (GraphNode* node : readers) {
      *node = {node->name, "EnsureShape", {node->inputs[0]}, {{"shape", PartialShape()}}};
    }
    type.shape = Shape(std::span(type.shape.begin() + 1, type.shape.end()));
    scan_.sequences.push_back(value);
  }

  bool gathers_own_row(const GraphNode& node) const {
    if (node.op != "GatherV2" || node.attributes.get<std::int64_t>("batch_dims", 0) != 0)
      return false;
    const GraphNode& position = step_->nodes[node.inputs[1].node];
    const Value counter = position.op == "EnsureShape" ? position.inputs[0] : node.inputs[1];
    return constant_count(*step_, node.inputs[2]) == 0 &&
           first_count(*graph_, *loop_, *step_, counter) == 0;
  }

  /// Whether the step has its own copy of a constant value, which it returns.
  bool is_sunk(int value) const {
    const Tensor* outer = graph_->constant(loop_->inputs[value]);
    const Tensor* inner = step_->constant(step_->results[value]);
    return outer != nullptr && inner != nullptr && outer->data() == inner->data() &&
           type_of(*outer) == type_of(*inner);
  }

  /// A While hands its values on by reference, and a scan copies them.
  bool is_worth_copying() const {
    constexpr double work_per_byte = 4;
    constexpr double least_work = 1e5;
    double bytes = 0;
    for (const Value result : scan_.step->results)
      bytes += static_cast<double>(scan_.step->type(result)->byte_size());
    return bytes * work_per_byte <=
           std::max(scan_.work() / static_cast<double>(scan_.steps), least_work);
  }

  /// What each step puts into a list that the loop fills from start to end.
  std::optional<Value> row_of(int value) const {
    const GraphNode& write = step_->nodes[step_->results[value].node];
    if (initial(value).op != "TensorListReserve" || write.op != "TensorListSetItem" ||
        parameter_of(*step_, write.inputs[0]) != value) {
      return {};
    }
    const std::optional<std::int64_t> size = constant_count(*graph_, initial(value).inputs[1]);
    const bool fills =
        size == scan_.steps && first_count(*graph_, *loop_, *step_, write.inputs[1]) == 0;
    // Keras keeps only the last row in this way.
    const bool overwrites = size == 1 && constant_count(*step_, write.inputs[1]) == 0;
    return fills || overwrites ? std::optional(write.inputs[2]) : std::nullopt;
  }

  bool find_types() {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const int value = values_[i];
      const TensorType& result = *scan_.step->type(scan_.step->results[i]);
      if (scan_.next[i] != Scan::stacked) {
        if (result != *graph_->type(loop_->inputs[value])) return false;
        types_.push_back(result);
        continue;
      }
      const std::int64_t rows = constant_count(*graph_, initial(value).inputs[1]).value();
      Shape shape{rows};
      const auto add_axes = [&] {
        for (const std::int64_t size : result.shape) shape.push_back(size);
      };
      if (!attempt(add_axes).ok() || !admits(*graph_, initial(value), 0, result) ||
          !is_only_stacked({index_, value}, rows, result)) {
        return false;
      }
      types_.push_back({result.dtype, shape});
    }
    return true;
  }

  bool is_only_stacked(Value list, std::int64_t rows, const TensorType& row) const {
    const auto allows = [&](const GraphNode& node) {
      if (std::ranges::count(node.inputs, list) == 0) return true;
      const auto expected = node.attributes.get<std::int64_t>("num_elements", -1);
      return node.op == "TensorListStack" && (expected == -1 || expected == rows) &&
             admits(*graph_, node, 1, row);
    };
    return std::ranges::count(graph_->results, list) == 0 &&
           std::ranges::all_of(graph_->nodes, allows);
  }

  const Graph* graph_;
  int index_;
  const GraphNode* loop_;
  const Graph* step_;
  Scan scan_;
  /// By output of the scan.
  std::vector<int> values_;
  Types types_;
};

/// Absent if there is no loop that can be a scan.
std::optional<Graph> scan_once(const Graph& graph, Device& host) {
  Rewriter rewriter(graph);
  std::set<Value> stacks;
  bool has_scans = false;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const GraphNode& node = graph.nodes[i];
    if (node.op == "TensorListStack" && stacks.contains(node.inputs[0])) {
      rewriter.replace(i, {rewriter.translate(node.inputs[0])});
      continue;
    }
    if (is_loop(node)) {
      if (Scanner scanner(graph, i); scanner.run(host)) {
        std::ranges::copy(scanner.emit(rewriter), std::inserter(stacks, stacks.end()));
        has_scans = true;
        continue;
      }
    }
    rewriter.emit(i, rewriter.translated(i));
  }
  return has_scans ? std::optional(rewriter.finish()) : std::nullopt;
}

}  // namespace

Graph scan_loops(Graph graph, Device& host) {
  for (int round = 0; round < max_rounds && std::ranges::any_of(graph.nodes, is_loop); ++round) {
    const std::optional<Graph> scanned = scan_once(graph, host);
    if (!scanned) break;
    graph = specialise_rest(*scanned, host);
  }
  return graph;
}

}  // namespace troupe
