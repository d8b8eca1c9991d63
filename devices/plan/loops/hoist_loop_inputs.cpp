#include <algorithm>
#include <map>

#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/loops/loops.hpp"
#include "devices/plan/loops/trip_count.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "devices/plan/passes/sink_constants.hpp"

namespace troupe {
namespace {

/// A product that is wider than this many times its input would take much memory for all steps, and
/// is a small part of a recurrent layer's work.
constexpr std::int64_t max_widening = 8;

/// One loop, whose values grow by the tensors that its step is to index.
class LoopIndexer {
 public:
  LoopIndexer(GraphNode& loop, Graph& outer)
      : loop_(&loop),
        outer_(&outer),
        control_(Control::of(loop)),
        step_(loop.attributes.get<GraphPtr>(control_.attributes[1])),
        invariants_(find_invariants(loop)),
        rewriter_(*step_) {}

  void run() {
    for (int i = 0; i < std::ssize(step_->nodes); ++i) {
      if (!index_item(i) && !lift_product(i)) rewriter_.emit(i, rewriter_.translated(i));
    }
    const auto added = std::ssize(rewriter_.target().results);
    if (added == 0) return;
    Graph step = rewriter_.finish();
    std::ranges::rotate(step.results, step.results.begin() + added);
    Graph test = control_.body(*loop_, 0);
    while (test.parameters < step.parameters) {
      const Value value = test.add_parameter("sequence");
      if (test.results.size() > 1) test.results.push_back(value);
    }
    loop_->attributes.set(control_.attributes[0], std::make_shared<const Graph>(std::move(test)));
    loop_->attributes.set(control_.attributes[1], std::make_shared<const Graph>(std::move(step)));
  }

 private:
  /// A row of a sequence, as the step reads it.
  struct Item {
    /// The TensorListFromTensor in the outer graph.
    int list;
    Value position;
  };

  bool index_item(int index) {
    const GraphNode& node = step_->nodes[index];
    if (node.op != "TensorListGetItem" || step_->nodes[node.inputs[0].node].op != parameter_op) {
      return false;
    }
    const int value = parameter_index(step_->nodes[node.inputs[0].node]);
    const GraphNode& list = outer_->nodes[loop_->inputs[value].node];
    const auto dtype = [](const GraphNode& each) {
      return each.attributes.get("element_dtype", DType::invalid);
    };
    if (!invariants_[value] || list.op != "TensorListFromTensor" || dtype(list) != dtype(node)) {
      return false;
    }
    const Value position = rewriter_.target().add({node.name,
                                                   "EnsureShape",
                                                   {rewriter_.translate(node.inputs[1])},
                                                   {{"shape", PartialShape{Ints()}}}});
    items_[index] = {loop_->inputs[value].node, position};
    emit_row(index, list.inputs[0], position);
    return true;
  }

  bool lift_product(int index) {
    const GraphNode& node = step_->nodes[index];
    if (node.op != "MatMul" || !items_.contains(node.inputs[0].node) ||
        node.attributes.get("transpose_a", false) || node.attributes.get("transpose_b", false)) {
      return false;
    }
    const auto [list, position] = items_[node.inputs[0].node];
    // The step is not specialised yet, so a variable's value is still behind its read.
    const GraphNode& right = step_->nodes[node.inputs[1].node];
    const Tensor* weights = step_->constant(right.op == "_Read" ? right.inputs[0] : node.inputs[1]);
    if (weights == nullptr || !is_worth_lifting(outer_->nodes[list], *weights)) return false;
    const Value sequence = outer_->nodes[list].inputs[0];
    GraphNode product{
        node.name, "BatchMatMulV2", {sequence, outer_->add_constant(node.name, *weights)}};
    // If a trace knows the sequence, the types are left to `specialise_rest`.
    if (outer_->type(sequence) != nullptr && outer_->symbol(sequence) == no_symbol) {
      product.types = infer_types(Operation(product, *outer_));
    }
    emit_row(index, outer_->add(std::move(product)), position);
    return true;
  }

  /// The list checks its rows against their stated shape, so then the product cannot fail.
  bool is_worth_lifting(const GraphNode& list, const Tensor& weights) const {
    const Tensor* stated = outer_->constant(list.inputs[1]);
    if (stated == nullptr || type_of(*stated) != TensorType{DType::int32, {2}} ||
        list.attributes.get("element_dtype", DType::invalid) != DType::float32) {
      return false;
    }
    const std::int64_t depth = stated->values<std::int32_t>()[1];
    return weights.dtype() == DType::float32 && weights.shape().rank() == 2 &&
           weights.shape()[0] == depth && weights.shape()[1] <= max_widening * depth;
  }

  /// Lets a row of `sequence`, from the outer graph, stand for the step's node `index`.
  void emit_row(int index, Value sequence, Value position) {
    Graph& step = rewriter_.target();
    const std::string& name = step_->nodes[index].name;
    loop_->inputs.push_back(sequence);
    const Value rows = step.results.emplace_back(step.add_parameter("sequence"));
    rewriter_.emit(
        index, {name, "GatherV2", {rows, position, step.add_constant(name, Tensor::scalar(0))}});
  }

  GraphNode* loop_;
  Graph* outer_;
  Control control_;
  GraphPtr step_;
  std::vector<bool> invariants_;
  Rewriter rewriter_;
  /// By the step's node.
  std::map<int, Item> items_;
};

/// One that takes a list has no types.
bool is_untyped_loop(const GraphNode& node) {
  return !node.types && is_loop(node);
}

}  // namespace

Graph index_sequences(Graph graph) {
  if (std::ranges::none_of(graph.nodes, is_untyped_loop)) return graph;
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (is_untyped_loop(node)) LoopIndexer(node, rewriter.target()).run();
    rewriter.emit(i, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace troupe
