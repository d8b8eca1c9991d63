#include "devices/plan/passes/functionalize.hpp"

#include "devices/ops/communication/collective.hpp"
#include "devices/ops/random/random_stream.hpp"
#include "devices/ops/schema/lowering.hpp"
#include "devices/plan/passes/functionalize_control.hpp"
#include "devices/plan/passes/inline_ref_variables.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

class Functionalizer {
 public:
  explicit Functionalizer(const Graph& graph) : graph_(&graph), rewriter_(graph) {}

  FunctionalGraph run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      with_context(describe(graph_->nodes[i]), [&] { visit(i, rewriter_.translated(i)); });
    }
    const std::vector<Value> outputs = read_results();
    VariableUse use{states_.reads, {states_.writes.begin(), states_.writes.end()}};
    std::vector<Value>& results = target().results;
    for (const std::string& name : use.writes) results.push_back(states_.current[name]);
    for (int i = 0; i < std::ssize(outputs); ++i) {
      if (is_handle(outputs[i])) {
        use.returned[i] = target().nodes[outputs[i].node].name;
      } else {
        results.push_back(outputs[i]);
      }
    }
    Graph graph = prune(std::move(target()));
    for (const GraphNode& node : graph.nodes) {
      if (handle_kind(node)) {
        fail(Code::unimplemented, "variable '{}' is used other than by reading or assigning it",
             node.name);
      }
    }
    return {std::move(graph), std::move(use)};
  }

 private:
  Graph& target() { return rewriter_.target(); }
  bool is_handle(Value value) { return handle_kind(target().nodes[value.node]).has_value(); }

  std::vector<Value> read_results() {
    GraphNode fetch{.name = "results"};
    for (const Value result : graph_->results) fetch.inputs.push_back(rewriter_.translate(result));
    Lowering op(std::move(fetch), target(), states_);
    op.read_references();
    return op.node().inputs;
  }

  void visit(int index, GraphNode node) {
    const OpDefinition& definition = definition_of(node.op);
    definition.check_node(node);
    Lowering op(std::move(node), target(), states_);
    if (definition.family == Family::control) {
      rewriter_.replace(index, lower_control(op));
    } else if (definition.family != Family::structure || is_source(op.node())) {
      drop_ordering_tokens(op.node());
      RandomStream::attach(op.node());
      op.read_references();
      rewriter_.emit(index, std::move(op.node()));
    } else if (std::holds_alternative<LoweringRule>(definition.rule)) {
      rewriter_.replace(index, lower(definition, op));
    } else {
      rewriter_.replace(index, lower_identity(op));
    }
  }

  static bool is_source(const GraphNode& node) {
    return node.op == parameter_op || node.op == "Const";
  }

  static std::vector<Value> lower(const OpDefinition& definition, Lowering& op) {
    const int handles = count_handles(definition);
    if (handles == 0) op.node().name = variable_name(op.node());
    op.read_references(handles);
    std::vector<Value> outputs = std::get<LoweringRule>(definition.rule)(op);
    if (returns_updated_reference(definition)) outputs.push_back(op.input(0));
    return outputs;
  }

  /// An identity is removed, unless it names a device and so moves its values there. In TensorFlow,
  /// the identity of a reference variable aliases the variable, so its readers see later writes.
  std::vector<Value> lower_identity(Lowering& op) {
    const GraphNode& node = op.node();
    if (node.op.ends_with("PartitionedCall")) fail(Code::unimplemented, "it was not inlined");
    if (node.op == "Snapshot") op.read_references();
    std::vector<Value> values = node.inputs;
    for (Value& value : values) {
      if (node.device.empty() || is_handle(value)) continue;
      value = target().add(
          {.name = node.name, .op = "_Move", .inputs = {value}, .device = node.device});
    }
    return values;
  }

  std::vector<Value> lower_control(Lowering& op) {
    const std::map<int, Value> references = inline_ref_variables(op.node(), target());
    op.read_references();
    FunctionalControl functional = functionalize_control(std::move(op.node()), target());
    const auto handle_named = [&](const std::string& name) {
      return functional.handles.contains(name) ? functional.handles[name] : variable_handle(name);
    };
    for (const std::string& name : functional.variables.reads) {
      functional.node.inputs.push_back(op.peek(name, handle_named(name).device));
    }
    Value next = target().add(std::move(functional.node));
    std::vector<Value> outputs;
    for (int i = 0; i < functional.outputs; ++i) {
      if (functional.variables.returned.contains(i)) {
        outputs.push_back(target().add(handle_named(functional.variables.returned[i])));
      } else {
        outputs.push_back({next.node, next.output++});
      }
    }
    for (const std::string& name : functional.variables.writes)
      op.write(name, {next.node, next.output++});
    for (const auto& [position, reference] : references) outputs.at(position) = reference;
    return outputs;
  }

  const Graph* graph_;
  Rewriter rewriter_;
  VariableStates states_;
};

}  // namespace

void VariableUse::require_none_returned() const {
  if (returned.empty()) return;
  fail(Code::unimplemented, "variable '{}' is an output", returned.begin()->second);
}

FunctionalGraph functionalize(const Graph& graph) {
  return Functionalizer(graph).run();
}

std::string variable_name(const GraphNode& handle) {
  const auto shared = handle.attributes.get<std::string>("shared_name", "");
  const auto container = handle.attributes.get<std::string>("container", "");
  return (container.empty() ? "" : container + "//") + (shared.empty() ? handle.name : shared);
}

GraphNode variable_handle(const std::string& name, std::string device) {
  return {.name = name, .op = "VarHandleOp", .device = std::move(device)};
}

Graph bind_variables(const Graph& graph, const std::map<int, GraphNode>& handles) {
  Graph bound;
  std::vector<Value> arguments;
  for (int i = 0; i < graph.parameters; ++i) {
    arguments.push_back(handles.contains(i) ? bound.add(handles.at(i))
                                            : bound.add_parameter(fmt::format("input_{}", i)));
  }
  bound.results = splice(graph, arguments, bound);
  return bound;
}

}  // namespace troupe
