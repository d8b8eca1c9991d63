#include "devices/plan/specialise.hpp"

#include <algorithm>

#include "devices/ops/control.hpp"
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
    if (definition.family == Family::control) {
      node.types = control_types(node, operation.input_types());
      return rewriter_.emit(index, std::move(node));
    }
    if (definition.family == Family::metadata ||
        (definition.family == Family::data_dependent && !definition.has_side_effects &&
         has_constant_inputs(operation))) {
      return fold(index, std::get<ValueRule>(definition.rule)(operation));
    }
    node.types = infer_types(operation);
    const bool only_relabels = definition.family == Family::view || node.op == "Cast";
    if (only_relabels && node.device.empty() && operation.output() == operation.input(0)) {
      rewriter_.replace(index, {node.inputs[0]});
    } else if (!definition.has_side_effects && definition.family != Family::custom &&
               is_worth_folding(operation)) {
      std::vector<Tensor> inputs;
      for (int i = 0; i < operation.input_count(); ++i) inputs.push_back(*operation.constant(i));
      StepState step;
      fold(index, evaluate(node, inputs, *host_, step).outputs);
    } else {
      rewriter_.emit(index, std::move(node));
    }
  }

  /// Known if both branches agree, or if a loop's values keep their types.
  std::optional<Types> control_types(const GraphNode& node, Types arguments) const {
    const Control control = Control::of(node);
    arguments.erase(arguments.begin(), arguments.begin() + control.first_argument());
    const auto types = result_types(control.body(node, 1), arguments);
    const auto other = control.is_loop ? arguments : result_types(control.body(node, 0), arguments);
    return types == other ? types : std::nullopt;
  }

  std::optional<Types> result_types(const Graph& body, const Types& arguments) const {
    std::vector<Operand> parameters;
    for (const TensorType& type : arguments) parameters.push_back({type});
    Graph graph;
    // A body's fault counts only if it runs.
    if (!attempt([&] { graph = specialise(body, parameters, *host_); }).ok()) return {};
    Types types;
    for (const Value result : graph.results) {
      if (graph.type(result) == nullptr) return {};
      types.push_back(*graph.type(result));
    }
    return types;
  }

  bool has_typed_inputs(const GraphNode& node) const {
    return std::ranges::all_of(
        node.inputs, [&](Value input) { return rewriter_.target().type(input) != nullptr; });
  }

  static bool has_constant_inputs(const Operation& operation) {
    for (int i = 0; i < operation.input_count(); ++i) {
      if (operation.constant(i) == nullptr) return false;
    }
    return true;
  }

  static bool is_worth_folding(const Operation& operation) {
    if (!has_constant_inputs(operation)) return false;
    std::size_t allowed = max_folded_growth;
    for (const TensorType& input : operation.input_types()) allowed += input.byte_size();
    std::size_t written = 0;
    for (const TensorType& output : operation.outputs()) written += output.byte_size();
    return written <= allowed;
  }

  void fold(int index, const std::vector<Tensor>& outputs) {
    std::vector<Value> constants;
    for (const Tensor& output : outputs) {
      constants.push_back(rewriter_.target().add_constant(graph_->nodes[index].name, output));
      rewriter_.target().nodes.back().device = graph_->nodes[index].device;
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
