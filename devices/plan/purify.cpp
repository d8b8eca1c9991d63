#include "devices/plan/purify.hpp"

#include <set>

#include "devices/ops/collective.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/pure_control.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/fail.hpp"

namespace troupe {
namespace {

class Purifier {
 public:
  explicit Purifier(const Graph& graph) : graph_(&graph), rewriter_(graph) {}

  PureFunction run() {
    for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
      at(describe(graph_->nodes[i]), [&] { visit(i, rewriter_.translated(i)); });
    }
    std::vector<Value>& results = target().results;
    for (const std::string& name : written_) results.push_back(current_[name]);
    use_.writes.assign(written_.begin(), written_.end());
    for (int i = 0; i < std::ssize(graph_->results); ++i) {
      const Value result = rewriter_.translate(graph_->results[i]);
      if (is_handle(result)) {
        use_.returned[i] = variable_name(target().nodes[result.node]);
      } else {
        results.push_back(result);
      }
    }
    Graph graph = prune(std::move(target()));
    for (const GraphNode& node : graph.nodes) {
      if (node.op == "VarHandleOp") {
        fail(Code::unimplemented, "variable '{}' is used other than by reading or assigning it",
             variable_name(node));
      }
    }
    return {std::move(graph), std::move(use_)};
  }

 private:
  Graph& target() { return rewriter_.target(); }
  bool is_handle(Value value) { return target().nodes[value.node].op == "VarHandleOp"; }

  void visit(int index, GraphNode node) {
    const OpDefinition& definition = definition_of(node.op);
    definition.require_inputs(node.inputs.size());
    if (node.op == "ReadVariableOp") {
      rewriter_.replace(index, {read(handle_of(node))});
    } else if (node.op.starts_with("Assign") && definition.family == Family::structure) {
      assign(node);
    } else if (definition.family == Family::control) {
      visit_control(index, std::move(node));
    } else if (definition.family == Family::structure && !is_source(node)) {
      rewriter_.replace(index, pass_on(node));
    } else {
      drop_ordering_tokens(node);
      rewriter_.emit(index, std::move(node));
    }
  }

  static bool is_source(const GraphNode& node) {
    return node.op == parameter_op || node.op == "Const" || node.op == "VarHandleOp";
  }

  /// An identity vanishes, unless it names a device and so moves its values there.
  std::vector<Value> pass_on(const GraphNode& node) {
    std::vector<Value> values = node.inputs;
    for (Value& value : values) {
      if (node.device.empty() || is_handle(value)) continue;
      value = target().add(
          {.name = node.name, .op = "_Move", .inputs = {value}, .device = node.device});
    }
    return values;
  }

  GraphNode handle_of(const GraphNode& node) {
    const GraphNode& handle = target().nodes[node.inputs[0].node];
    require(handle.op == "VarHandleOp", "its first input is not a variable, but {}",
            describe(handle));
    return handle;
  }

  Value read(const GraphNode& handle) {
    const auto [entry, is_first_use] = current_.try_emplace(variable_name(handle));
    if (is_first_use) {
      entry->second = target().add_parameter(entry->first);
      target().nodes.back().device = handle.device;
      use_.reads.push_back(entry->first);
    }
    return entry->second;
  }

  void write(const std::string& name, Value value) {
    current_[name] = value;
    written_.insert(name);
  }

  void assign(const GraphNode& node) {
    const GraphNode handle = handle_of(node);
    const auto combine = [&](const char* op, std::vector<Value> inputs) {
      return target().add(
          {.name = node.name, .op = op, .inputs = std::move(inputs), .device = handle.device});
    };
    Value value = node.inputs[1];
    if (node.op != "AssignVariableOp") {
      value = combine(node.op == "AssignAddVariableOp" ? "_Increase" : "_Decrease",
                      {read(handle), value});
    } else if (node.attributes.get("validate_shape", false)) {
      value = combine("_Replace", {value, read(handle)});
    }
    write(variable_name(handle), value);
  }

  void visit_control(int index, GraphNode node) {
    PureControl pure = purify_control(std::move(node), target());
    const auto handle_named = [&](const std::string& name) {
      return pure.handles.contains(name) ? pure.handles[name] : variable_handle(name);
    };
    for (const std::string& name : pure.variables.reads) {
      pure.node.inputs.push_back(read(handle_named(name)));
    }
    Value next = target().add(std::move(pure.node));
    std::vector<Value> outputs;
    for (int i = 0; i < pure.outputs; ++i) {
      if (pure.variables.returned.contains(i)) {
        outputs.push_back(target().add(handle_named(pure.variables.returned[i])));
      } else {
        outputs.push_back({next.node, next.output++});
      }
    }
    for (const std::string& name : pure.variables.writes) write(name, {next.node, next.output++});
    rewriter_.replace(index, std::move(outputs));
  }

  const Graph* graph_;
  Rewriter rewriter_;
  std::map<std::string, Value> current_;
  std::set<std::string> written_;
  VariableUse use_;
};

}  // namespace

void VariableUse::require_none_returned() const {
  if (returned.empty()) return;
  fail(Code::unimplemented, "variable '{}' is an output", returned.begin()->second);
}

PureFunction purify(const Graph& graph) {
  return Purifier(graph).run();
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
