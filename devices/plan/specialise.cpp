#include "devices/plan/specialise.hpp"

#include <algorithm>

#include "devices/ops/registry.hpp"
#include "devices/plan/evaluate.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

// Folding a Fill or a Tile trades memory for time. Beyond this growth it is left to each run.
constexpr std::size_t max_folded_growth = std::size_t{1} << 20;

class Specialiser {
 public:
  Specialiser(const Graph& graph, std::span<const Operand> parameters, Device& host)
      : graph_(&graph), parameters_(parameters), host_(&host), rewriter_(graph) {}

  Graph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      at(describe(graph_->nodes[i]), [&] { visit(i, rewriter_.translated(i)); });
    }
    return rewriter_.finish();
  }

 private:
  void visit(int index, GraphNode node) {
    if (node.op == "Const") {
      fold(index, {node.attributes.get<Tensor>("value")});
    } else if (node.op == parameter_op) {
      const Operand& parameter = parameters_[parameter_index(node)];
      if (parameter.constant != nullptr) return fold(index, {*parameter.constant});
      node.types = Types{parameter.type};
      rewriter_.emit(index, std::move(node));
    } else {
      if (!has_typed_inputs(node)) return rewriter_.emit(index, std::move(node));
      try {
        visit_typed(index, node);
      } catch (const ValueNeeded&) {
        rewriter_.emit(index, std::move(node));
      }
    }
  }

  void visit_typed(int index, GraphNode node) {
    const OpDefinition& definition = definition_of(node.op);
    const Operation operation(node, rewriter_.target());
    if (definition.family == Family::metadata) {
      return fold(index, std::get<MetadataRule>(definition.rule)(operation));
    }
    node.types = infer_types(operation);
    const bool only_relabels = definition.family == Family::view || node.op == "Cast";
    if (only_relabels && operation.output() == operation.input(0)) {
      rewriter_.replace(index, {node.inputs[0]});
    } else if (!definition.has_side_effects && is_worth_folding(operation)) {
      std::vector<Tensor> inputs;
      for (int i = 0; i < operation.input_count(); ++i) inputs.push_back(*operation.constant(i));
      fold(index, evaluate(node, inputs, *host_));
    } else {
      rewriter_.emit(index, std::move(node));
    }
  }

  bool has_typed_inputs(const GraphNode& node) const {
    return std::ranges::all_of(
        node.inputs, [&](Value input) { return rewriter_.target().type(input) != nullptr; });
  }

  static bool is_worth_folding(const Operation& operation) {
    std::size_t allowed = max_folded_growth;
    for (int i = 0; i < operation.input_count(); ++i) {
      if (operation.constant(i) == nullptr) return false;
      allowed += operation.input(i).byte_size();
    }
    std::size_t written = 0;
    for (const TensorType& output : operation.outputs()) written += output.byte_size();
    return written <= allowed;
  }

  void fold(int index, const std::vector<Tensor>& outputs) {
    std::vector<Value> constants;
    for (const Tensor& output : outputs) {
      constants.push_back(rewriter_.target().add_constant(graph_->nodes[index].name, output));
    }
    rewriter_.replace(index, std::move(constants));
  }

  const Graph* graph_;
  std::span<const Operand> parameters_;
  Device* host_;
  Rewriter rewriter_;
};

}  // namespace

Graph specialise(const Graph& graph, std::span<const Operand> parameters, Device& host) {
  return Specialiser(graph, parameters, host).run();
}

}  // namespace troupe
