#include "devices/plan/specialise.hpp"

#include <algorithm>
#include <cstring>

#include "devices/ops/control.hpp"
#include "devices/ops/literal.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/body_constants.hpp"
#include "devices/plan/evaluate.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/dtypes.hpp"

namespace troupe {
namespace {

// Folding a Fill or a Tile trades memory for time. Beyond this growth it is left to each run.
constexpr std::size_t max_folded_growth = std::size_t{1} << 20;

bool is_variant_arithmetic(const GraphNode& node) {
  return (node.op == "AddN" || node.op == "ZerosLike") &&
         node.attributes.get("T", DType::invalid) == DType::variant;
}

/// Whether it would copy its input as it is, like a Transpose that moves only axes of 1.
bool keeps_order(const OpDefinition& definition, const Operation& operation) {
  if (definition.family != Family::rearrange || operation.outputs().size() != 1 ||
      operation.output().dtype != operation.dtype(0)) {
    return false;
  }
  const auto copies = std::get<RearrangeRule>(definition.rule)(operation).copies;
  const std::int64_t count = operation.output().shape.elements();
  const auto is_whole = [&](const StridedView& view) {
    return view.is_contiguous() && view.elements() == count;
  };
  return count == operation.shape(0).elements() && copies.size() == 1 && copies[0].input == 0 &&
         is_whole(copies[0].from) && is_whole(copies[0].to);
}

/// The input that a Mul would leave as it is, because the other is the constant 1.
std::optional<int> unscaled_input(const Operation& operation) {
  for (int i = 0; operation.op() == "Mul" && i < 2; ++i) {
    const Tensor* factor = operation.constant(1 - i);
    if (factor == nullptr || factor->shape().rank() > 0 || is_complex(factor->dtype())) continue;
    const Tensor one = literal_as(Tensor::scalar(1), factor->dtype());
    if (std::memcmp(factor->data(), one.data(), one.byte_size()) == 0) return i;
  }
  return {};
}

class Specialiser {
 public:
  Specialiser(const Graph& graph, std::span<const Operand> parameters, Device& host)
      : graph_(&graph), parameters_(parameters), host_(&host), rewriter_(graph) {}

  Graph run(bool keeps_types = false) {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      if (keeps_types && (graph_->nodes[i].types || graph_->nodes[i].op == parameter_op)) {
        rewriter_.emit(i, rewriter_.translated(i));
        continue;
      }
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
      if (parameter.type.dtype != DType::invalid) node.types = Types{parameter.type};
      rewriter_.emit(index, std::move(node));
    } else if (definition_of(node.op).family == Family::control) {
      visit_control(index, std::move(node));
    } else {
      if (is_variant_arithmetic(node)) node.op = "_Variant" + node.op;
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
    if (definition.family == Family::metadata ||
        (definition.family == Family::data_dependent && !definition.has_side_effects &&
         has_constant_inputs(operation))) {
      const Tensors values = std::get<ValueRule>(definition.rule)(operation);
      // A variant has no bytes by which to compare it or move it, so each run makes its own.
      const bool folds = std::ranges::count(values, DType::variant, &Tensor::dtype) == 0;
      return folds ? fold(index, values) : rewriter_.emit(index, std::move(node));
    }
    node.types = infer_types(operation);
    if (node.device.empty() && keeps_order(definition, operation)) {
      return visit_typed(index, reshape_node(rewriter_.target(), node.name, node.inputs[0],
                                             node.types->front().shape));
    }
    const bool only_relabels = definition.family == Family::view || node.op == "Cast";
    if (only_relabels && node.device.empty() && operation.output() == operation.input(0)) {
      rewriter_.replace(index, {node.inputs[0]});
    } else if (const auto kept = unscaled_input(operation); kept && node.device.empty()) {
      rewriter_.replace(index, {node.inputs[*kept]});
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

  void visit_control(int index, GraphNode node) {
    const Control control = Control::of(node);
    Graph& target = rewriter_.target();
    const Tensor* selector =
        control.first_argument() > 0 ? target.constant(node.inputs[0]) : nullptr;
    if (selector != nullptr && node.device.empty()) {
      const int branch = choose_branch(control.kind, *selector, control.bodies());
      return inline_body(index, control.body(node, branch), std::span(node.inputs).subspan(1));
    }
    sink_constants(node, target);
    if (has_typed_inputs(node)) node.types = control_types(node, control);
    rewriter_.emit(index, std::move(node));
  }

  void inline_body(int index, const Graph& body, std::span<const Value> arguments) {
    Graph& target = rewriter_.target();
    std::vector<Operand> operands;
    for (const Value argument : arguments) {
      const TensorType* type = target.type(argument);
      operands.push_back({type != nullptr ? *type : TensorType(), target.constant(argument)});
    }
    Graph graph = specialise(body, operands, *host_);
    // A body runs in one place, whatever its nodes ask for.
    for (GraphNode& node : graph.nodes) node.device.clear();
    rewriter_.replace(index, splice(graph, arguments, target));
  }

  /// Known if all branches agree, or if a loop's values keep their types. Each body is looked at
  /// once at most, or nested loops would take exponential time.
  std::optional<Types> control_types(const GraphNode& node, const Control& control) const {
    Types arguments = Operation(node, rewriter_.target()).input_types();
    arguments.erase(arguments.begin(), arguments.begin() + control.first_argument());
    if (control.is_loop() && control.body(node, 0).results.size() > 1) return {};
    auto types = control.is_loop() ? arguments : result_types(control.body(node, 0), arguments);
    for (int i = 1; types && i < control.bodies(); ++i) {
      if (result_types(control.body(node, i), arguments) != types) types.reset();
    }
    return types;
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

Graph specialise_rest(const Graph& graph, Device& host) {
  return Specialiser(graph, {}, host).run(true);
}

}  // namespace troupe
