#include <algorithm>
#include <limits>
#include <set>

#include "devices/ops/control/control.hpp"
#include "devices/ops/nn/fused.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/ops/support/rows.hpp"
#include "devices/plan/fusion/pattern_match.hpp"
#include "devices/plan/loops/loops.hpp"
#include "devices/plan/loops/scan_rows.hpp"
#include "devices/plan/loops/trip_count.hpp"
#include "devices/plan/passes/cse.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "devices/plan/passes/sink_constants.hpp"
#include "devices/plan/passes/specialise.hpp"
#include "messages/core/dtypes.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

/// Each round converts the loops whose shapes follow from the previous round's scans.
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
  const Tensor* declared = graph.known(node.inputs[shape_input]);
  if (declared == nullptr || declared->dtype() != DType::int32 ||
      node.attributes.get("element_dtype", DType::invalid) != row.dtype) {
    return false;
  }
  const Ints dims(declared->values<std::int32_t>().begin(), declared->values<std::int32_t>().end());
  if (declared->shape().rank() == 0) return dims[0] == -1;
  return declared->shape().rank() == 1 && PartialShape{dims}.admits(row.shape);
}

/// The loop at `index`, with its shape arguments copied into its bodies. The arguments that have
/// `symbol` are replaced by `stand_in`.
GraphNode with_shape_arguments(const Graph& graph, int index, int symbol = no_symbol,
                               const Tensor* stand_in = nullptr) {
  GraphNode loop = graph.nodes[index];
  const std::vector<bool> is_known = find_shape_arguments(loop, graph);
  std::vector<const Tensor*> constants(loop.inputs.size());
  for (std::size_t i = 0; i < constants.size(); ++i) {
    if (!is_known[i]) continue;
    constants[i] = graph.symbol(loop.inputs[i]) == symbol ? stand_in : graph.known(loop.inputs[i]);
  }
  sink_constants(loop, constants);
  return loop;
}

/// Decides whether one While can be a scan, and builds that scan.
class ScanConverter {
 public:
  ScanConverter(const Graph& graph, int index, ShapeTrace* trace)
      : graph_(&graph),
        index_(index),
        trace_(trace),
        loop_(with_shape_arguments(graph, index)),
        body_(&Control::of(loop_).body(loop_, 1)) {}

  bool run(Device& host) {
    const std::optional<std::int64_t> iterations = trip_count(*graph_, loop_);
    if (!iterations || !std::ranges::all_of(body_->nodes, can_be_in_a_kernel)) return false;
    if (*iterations < 1) return reject_these_sizes();
    iterations_ = *iterations;
    Graph step = *body_;
    step.results.clear();
    std::vector<Operand> parameters;
    const std::vector<bool> invariants = find_invariants(loop_);
    for (int value = 0; value < std::ssize(invariants); ++value) {
      const TensorType* type = graph_->type(loop_.inputs[value]);
      parameters.push_back({type != nullptr ? *type : TensorType()});
      if (invariants[value] && type != nullptr) read_in_place(value, step, parameters.back().type);
      if (invariants[value] || is_sunk(value)) continue;
      const std::optional<Value> result = type != nullptr ? body_->results[value] : row_of(value);
      if (!result) return false;
      step.results.push_back(*result);
      scan_.next.push_back(type != nullptr ? value : kind_of_list(value));
      loop_values_.push_back(value);
    }
    const std::vector<Value> results = step.results;
    // Leave an error for the loop to report, if it runs that far.
    if (!catch_status([&] { step = specialise(prune(step), parameters, host); }).ok()) return false;
    scan_.step = std::make_shared<const Graph>(eliminate_common_subexpressions(step));
    if (!std::ranges::all_of(scan_.step->nodes, holds_numbers) || !have_fitting_types())
      return false;
    scan_.step_work = static_cast<std::int64_t>(work_of(*scan_.step));
    if (!scan_.is_profitable(iterations_, scan_.batch_size())) return reject_these_sizes();
    scan_.row_work = find_row_work(scan_);
    if (scan_.row_work > 0 && trace_ != nullptr) trace_body(results, host);
    return true;
  }

  /// Adds the scan. Returns the loop's outputs that were lists and are now stacked tensors.
  std::vector<Value> emit(Rewriter& rewriter) const {
    GraphNode node = rewriter.translated(index_);
    std::vector<Value> outputs = node.inputs;
    // The scan needs neither the lists nor the weights that its body has copies of.
    std::ranges::fill(node.inputs, rewriter.target().add_constant(node.name, Tensor::scalar(0)));
    for (const GraphNode& inner : scan_.step->nodes) {
      if (inner.op == parameter_op)
        node.inputs[parameter_index(inner)] = outputs[parameter_index(inner)];
    }
    // A carried value that the body never reads still determines its output's type.
    for (const std::int64_t value : scan_.next) {
      if (value >= 0) node.inputs[value] = outputs[value];
    }
    const std::optional<Value> iterations = symbolic_trip_count();
    pin_built_in_constants(iterations ? graph_->symbol(*iterations) : no_symbol);
    node.inputs.push_back(
        iterations ? rewriter.translate(*iterations)
                   : rewriter.target().add_constant(
                         node.name, Tensor::scalar(static_cast<std::int32_t>(iterations_))));
    const Value scan = rewriter.target().add(
        {node.name, std::string(Scan::op), node.inputs, scan_.to_attributes()});
    std::vector<Value> stacks;
    for (int i = 0; i < std::ssize(loop_values_); ++i) {
      outputs[loop_values_[i]] = {scan.node, i};
      if (scan_.next[i] < 0) stacks.push_back({index_, loop_values_[i]});
    }
    rewriter.replace(index_, std::move(outputs));
    return stacks;
  }

 private:
  const GraphNode& initial(int value) const { return graph_->nodes[loop_.inputs[value].node]; }

  std::int64_t kind_of_list(int value) const {
    const Value position = body_->nodes[body_->results[value].node].inputs[1];
    return constant_int32(*body_, position) ? Scan::overwritten : Scan::stacked;
  }

  void pin(Value value) const {
    if (trace_ != nullptr) trace_->pin(graph_->symbol(value));
  }

  /// Makes replays check that other batch sizes leave the body unchanged.
  void trace_body(const std::vector<Value>& results, Device& host) const {
    std::vector<Operand> parameters;
    std::vector<int> symbols;
    for (const Value input : loop_.inputs) {
      const TensorType* type = graph_->type(input);
      parameters.push_back({type != nullptr ? *type : TensorType()});
      symbols.push_back(trace_->type_symbol(graph_->symbol(input)));
    }
    Graph step = *body_;
    step.results = results;
    guard_all_but_batch_size(specialise(prune(std::move(step)), parameters, host, trace_, symbols),
                             scan_, *trace_);
  }

  /// Returns false, and pins the inputs: other sizes might make a scan, so they must not reuse this
  /// graph.
  bool reject_these_sizes() const {
    for (const Value input : loop_.inputs) pin(input);
    return false;
  }

  /// The shape constant that is the trip count, if the scan is also correct for any other count.
  std::optional<Value> symbolic_trip_count() const {
    const GraphNode& loop = graph_->nodes[index_];
    const std::vector<bool> is_known = find_shape_arguments(loop, *graph_);
    std::optional<Value> iterations;
    for (int i = 0; i < std::ssize(loop.inputs); ++i) {
      if (!is_known[i] || constant_int32(*graph_, loop.inputs[i]) != iterations_) continue;
      iterations = loop.inputs[i];
      const Graph& step = Control::of(loop).body(loop, 1);
      const auto is_this_parameter = [&](Value input) { return parameter_of(step, input) == i; };
      const auto reads_this_parameter = [&](const GraphNode& node) {
        return std::ranges::any_of(node.inputs, is_this_parameter);
      };
      if (std::ranges::any_of(step.nodes, reads_this_parameter) ||
          std::ranges::count_if(step.results, is_this_parameter) > 1) {
        return {};
      }
    }
    if (!iterations) return {};
    // The loop may have a second limit.
    constexpr std::int32_t most = std::numeric_limits<std::int32_t>::max();
    const Tensor stand_in = Tensor::scalar(most);
    const GraphNode longest =
        with_shape_arguments(*graph_, index_, graph_->symbol(*iterations), &stand_in);
    return trip_count(*graph_, longest) == most ? iterations : std::nullopt;
  }

  /// `iterations` is the trip count's symbol, if the count may vary.
  void pin_built_in_constants(int iterations) const {
    if (trace_ == nullptr) return;
    const std::vector<bool> is_known = find_shape_arguments(graph_->nodes[index_], *graph_);
    for (std::size_t i = 0; i < is_known.size(); ++i) {
      const Value input = loop_.inputs[i];
      const bool is_counter = !is_known[i] && constant_int32(*graph_, input);
      if (is_counter || (is_known[i] && graph_->symbol(input) != iterations)) pin(input);
    }
    for (std::size_t i = 0; i < loop_values_.size(); ++i) {
      if (scan_.next[i] >= 0) continue;
      const GraphNode& list = initial(loop_values_[i]);
      pin(list.inputs[0]);
      bool has_fixed_size =
          scan_.next[i] != Scan::stacked || graph_->symbol(list.inputs[1]) != iterations;
      for (const GraphNode& node : graph_->nodes) {
        if (node.op != "TensorListStack" || node.inputs[0] != Value{index_, loop_values_[i]})
          continue;
        pin(node.inputs[1]);
        if (node.attributes.get<std::int64_t>("num_elements", -1) != -1) has_fixed_size = true;
      }
      if (has_fixed_size) pin(list.inputs[1]);
      if (has_fixed_size && scan_.next[i] == Scan::stacked) trace_->pin(iterations);
    }
  }

  /// Turns an invariant value into a scanned sequence, if iteration i only gathers its row i.
  void read_in_place(int value, Graph& step, TensorType& type) {
    if (type.shape.rank() == 0 || type.shape[0] < iterations_) return;
    const auto is_this_parameter = [&](Value input) { return parameter_of(step, input) == value; };
    std::vector<GraphNode*> readers;
    for (GraphNode& node : step.nodes) {
      if (std::ranges::none_of(node.inputs, is_this_parameter)) continue;
      if (!gathers_own_row(node) || !is_this_parameter(node.inputs[0])) return;
      readers.push_back(&node);
    }
    if (std::ranges::count_if(body_->results, is_this_parameter) > 1) return;
    for (GraphNode* node : readers) {
      *node = {node->name, "EnsureShape", {node->inputs[0]}, {{"shape", PartialShape()}}};
    }
    type.shape = Shape(std::span(type.shape.begin() + 1, type.shape.end()));
    scan_.sequences.push_back(value);
  }

  bool gathers_own_row(const GraphNode& node) const {
    if (node.op != "GatherV2" || node.attributes.get<std::int64_t>("batch_dims", 0) != 0)
      return false;
    const GraphNode& position = body_->nodes[node.inputs[1].node];
    const Value counter = position.op == "EnsureShape" ? position.inputs[0] : node.inputs[1];
    return constant_int32(*body_, node.inputs[2]) == 0 &&
           counter_start(*graph_, loop_, *body_, counter) == 0;
  }

  /// Whether the body holds its own copy of a constant loop value, and returns that copy.
  bool is_sunk(int value) const {
    const Tensor* outer = graph_->known(loop_.inputs[value]);
    const Tensor* inner = body_->constant(body_->results[value]);
    return outer != nullptr && inner != nullptr && outer->data() == inner->data() &&
           type_of(*outer) == type_of(*inner);
  }

  /// The element that each iteration writes to a list which the loop fills from start to end.
  std::optional<Value> row_of(int value) const {
    const GraphNode& write = body_->nodes[body_->results[value].node];
    if (initial(value).op != "TensorListReserve" || write.op != "TensorListSetItem" ||
        parameter_of(*body_, write.inputs[0]) != value) {
      return {};
    }
    const std::optional<std::int64_t> size = constant_int32(*graph_, initial(value).inputs[1]);
    const bool fills =
        size == iterations_ && counter_start(*graph_, loop_, *body_, write.inputs[1]) == 0;
    // Keras keeps only the last row in this way.
    const bool overwrites = size == 1 && constant_int32(*body_, write.inputs[1]) == 0;
    return fills || overwrites ? std::optional(write.inputs[2]) : std::nullopt;
  }

  bool have_fitting_types() const {
    for (std::size_t i = 0; i < loop_values_.size(); ++i) {
      const int value = loop_values_[i];
      const TensorType& result = *scan_.step->type(scan_.step->results[i]);
      if (scan_.next[i] >= 0) {
        if (result != *graph_->type(loop_.inputs[value])) return false;
        continue;
      }
      const std::int64_t rows = constant_int32(*graph_, initial(value).inputs[1]).value();
      const auto add_axes = [&] { followed_by({rows}, result.shape, 0); };
      if (!catch_status(add_axes).ok() || !admits(*graph_, initial(value), 0, result) ||
          !is_only_stacked({index_, value}, rows, result)) {
        return false;
      }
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
  ShapeTrace* trace_;
  GraphNode loop_;
  const Graph* body_;
  Scan scan_;
  /// For each output of the scan, the index of the loop value that it replaces.
  std::vector<int> loop_values_;
  std::int64_t iterations_ = 0;
};

/// Returns nothing if no loop can be a scan.
std::optional<Graph> scan_once(const Graph& graph, Device& host, ShapeTrace* trace) {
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
      if (ScanConverter converter(graph, i, trace); converter.run(host)) {
        std::ranges::copy(converter.emit(rewriter), std::inserter(stacks, stacks.end()));
        has_scans = true;
        continue;
      }
    }
    rewriter.emit(i, rewriter.translated(i));
  }
  return has_scans ? std::optional(rewriter.finish()) : std::nullopt;
}

}  // namespace

Graph convert_loops_to_scans(Graph graph, Device& host, ShapeTrace* trace) {
  for (int round = 0; round < max_rounds && std::ranges::any_of(graph.nodes, is_loop); ++round) {
    const std::optional<Graph> scanned = scan_once(graph, host, trace);
    if (!scanned) break;
    graph = specialise_rest(*scanned, host, trace);
  }
  return graph;
}

}  // namespace troupe
