#include "devices/plan/purify.hpp"

#include <map>
#include <set>

#include "devices/ops/registry.hpp"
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
    for (const std::string& name : written_) rewriter_.target().results.push_back(current_[name]);
    Graph graph = rewriter_.finish();
    for (const GraphNode& node : graph.nodes) {
      if (node.op == "VarHandleOp") {
        fail(Code::unimplemented, "variable '{}' is used other than by reading or assigning it",
             variable_name(node));
      }
    }
    return {std::move(graph), reads_, {written_.begin(), written_.end()}};
  }

 private:
  void visit(int index, GraphNode node) {
    if (node.op == "ReadVariableOp") {
      rewriter_.replace(index, {read(variable_of(node))});
    } else if (node.op.starts_with("Assign") && node.op.ends_with("VariableOp")) {
      assign(node);
    } else if (is_identity(node)) {
      rewriter_.replace(index, node.inputs);
    } else {
      // Ordering tokens only serve to order the graph, which it already is.
      if (node.op == "CollectiveReduceV2" && node.inputs.size() > 4) node.inputs.resize(4);
      rewriter_.emit(index, std::move(node));
    }
  }

  static bool is_identity(const GraphNode& node) {
    const OpDefinition* op = find_op(node.op);
    return op != nullptr && op->family == Family::structure && node.op != parameter_op &&
           node.op != "Const" && node.op != "VarHandleOp";
  }

  std::string variable_of(const GraphNode& node) const {
    require(!node.inputs.empty(), "it names no variable");
    const GraphNode& handle = rewriter_.target().nodes[node.inputs[0].node];
    if (handle.op != "VarHandleOp") {
      fail(Code::unimplemented, "its variable comes from {}", describe(handle));
    }
    return variable_name(handle);
  }

  Value read(const std::string& name) {
    const auto [entry, is_first_use] = current_.try_emplace(name);
    if (is_first_use) {
      entry->second = rewriter_.target().add_parameter(name);
      reads_.push_back(name);
    }
    return entry->second;
  }

  void assign(const GraphNode& node) {
    require(node.inputs.size() == 2, "expected 2 inputs, got {}", node.inputs.size());
    const std::string name = variable_of(node);
    Value value = node.inputs[1];
    if (node.op != "AssignVariableOp") {
      const char* op = node.op == "AssignAddVariableOp" ? "_Increase" : "_Decrease";
      value = rewriter_.target().add({node.name, op, {read(name), value}});
    }
    current_[name] = value;
    written_.insert(name);
  }

  const Graph* graph_;
  Rewriter rewriter_;
  std::map<std::string, Value> current_;
  std::vector<std::string> reads_;
  std::set<std::string> written_;
};

}  // namespace

PureFunction purify(const Graph& graph) {
  return Purifier(graph).run();
}

std::string variable_name(const GraphNode& handle) {
  const auto shared = handle.attributes.get<std::string>("shared_name", "");
  const auto container = handle.attributes.get<std::string>("container", "");
  return (container.empty() ? "" : container + "//") + (shared.empty() ? handle.name : shared);
}

}  // namespace troupe
