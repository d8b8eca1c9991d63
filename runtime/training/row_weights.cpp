#include "runtime/training/row_weights.hpp"

#include <map>
#include <set>

#include "devices/plan/passes/rewriter.hpp"
#include "messages/core/dtypes.hpp"
#include "runtime/training/share_inputs.hpp"

namespace troupe {
namespace {

class RowWeighter {
 public:
  RowWeighter(const Graph& graph, const Dependences& dependences)
      : graph_(&graph),
        dependences_(&dependences),
        rewriter_(graph),
        emit_(rewriter_.target(), "row_weight"),
        is_summed_(graph.nodes.size()) {
    for (auto i = std::ssize(graph.nodes) - 1; i >= 0; --i) analyse(static_cast<int>(i));
  }

  Graph run() {
    if (sums_of_.empty()) return *graph_;
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      GraphNode node = rewriter_.translated(i);
      if (weighted_.contains(i)) node.inputs[0] = weighted_[i];
      scale_group_size(i, node);
      rewriter_.emit(i, std::move(node));
      // Weights are applied right behind their sources, because that order decides when all-reduces
      // start.
      for (const int sum : sums_of_[i]) weighted_[sum] = weighted_input_of(sum);
    }
    return rewriter_.finish();
  }

 private:
  bool is_sum_over_group(const GraphNode& node) const {
    if (node.op != "CollectiveReduceV2") return false;
    const Tensor* size = graph_->constant(node.inputs.at(1));
    return node.attributes.get<std::string>("merge_op") == "Add" &&
           (size == nullptr || size->values<std::int32_t>()[0] != 1);
  }

  void analyse(int index) {
    const GraphNode& node = graph_->nodes[index];
    if (is_sum_over_group(node)) {
      sums_of_[node.inputs[0].node].insert(index);
      is_summed_[node.inputs[0].node] = true;
      if (node.attributes.get<std::string>("final_op") == "Div") averages_.insert(index);
    } else if (is_summed_[index]) {
      for (const Value input : node.inputs) is_summed_[input.node] = true;
    }
    if ((node.op == "RealDiv" || node.op == "Div") &&
        dependences_->of(node.inputs.at(1)).is_group_size) {
      averages_.insert(node.inputs[0].node);
    }
  }

  Value weighted_input_of(int sum) {
    const GraphNode& node = graph_->nodes[sum];
    const DType dtype = node.attributes.get<DType>("T");
    const bool is_average = averages_.contains(sum) && !is_integer(dtype);
    const auto [weight, is_new] = weights_.try_emplace({dtype, is_average});
    if (is_new) {
      const ShareOf<Value> share = emit_.share();
      weight->second =
          emit_.cast(is_average ? ratio(emit_("Mul", {share.rows, share.members}), share.batch_rows)
                                : emit_("Minimum", {share.rows, emit_.number(1)}),
                     dtype);
    }
    return emit_("Mul", {rewriter_.translate(node.inputs[0]), weight->second});
  }

  void scale_group_size(int index, GraphNode& node) {
    const GraphNode& old = graph_->nodes[index];
    if (old.op != "Mul" && old.op != "RealDiv" && old.op != "DivNoNan") return;
    const Dependence own = dependences_->of({index});
    for (std::size_t i = 0; i < old.inputs.size(); ++i) {
      if (!dependences_->of(old.inputs[i]).is_group_size) continue;
      const DType dtype = old.attributes.get("T", DType::invalid);
      if (is_floating(dtype) && (own.on_rows || is_summed_[index]) && !own.on_collective) {
        node.inputs[i] = emit_.cast(ratio(emit_.share().batch_rows, emit_.rows_fed()), dtype);
      } else if (is_integer(dtype) && old.op == "Mul" && own.on_rows) {
        const Value whole = emit_.for_whole_batch(emit_.cast(node.inputs[1 - i], DType::int64));
        node = {node.name, "Cast", {whole}, {{"DstT", dtype}}};
        return;
      }
    }
  }

  Value ratio(Value above, Value below) const {
    return emit_("RealDiv", {emit_.cast(above, DType::float64), emit_.cast(below, DType::float64)});
  }

  const Graph* graph_;
  const Dependences* dependences_;
  Rewriter rewriter_;
  Emitter emit_;
  /// For each node: whether it flows into a sum over the group, and the sums that read it directly.
  std::vector<bool> is_summed_;
  std::map<int, std::set<int>> sums_of_;
  /// The nodes whose result is divided by the group's size.
  std::set<int> averages_;
  /// The weights, keyed by dtype and by whether they are for an average.
  std::map<std::pair<DType, bool>, Value> weights_;
  /// The new input of each sum.
  std::map<int, Value> weighted_;
};

}  // namespace

Graph weight_by_rows(const Graph& graph, const Dependences& dependences) {
  return RowWeighter(graph, dependences).run();
}

}  // namespace troupe
