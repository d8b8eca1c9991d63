#include "runtime/function_library.hpp"

#include <algorithm>

#include "devices/ops/control.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/rewriter.hpp"
#include "messages/fail.hpp"

namespace troupe {

void FunctionLibrary::add(const std::string& name, std::function<Graph()> body) {
  entries_[name] = {std::move(body)};
}

Graph FunctionLibrary::inline_calls(const Graph& graph) {
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (const auto callee = callee_of(node)) {
      rewriter.replace(i, count_and_splice(inlined(*callee), node.inputs, rewriter.target()));
    } else {
      inline_bodies(node);
      rewriter.emit(i, std::move(node));
    }
  }
  return rewriter.finish();
}

void FunctionLibrary::inline_bodies(GraphNode& node) {
  const OpDefinition* op = find_op(node.op);
  if (op == nullptr || op->family != Family::control) return;
  for (const char* attribute : Control::of(node).attributes) {
    Graph body;
    const Graph& callee = inlined(node.attributes.get<FunctionName>(attribute).name);
    std::vector<Value> arguments(callee.parameters);
    for (Value& argument : arguments) argument = body.add_parameter("argument");
    body.results = count_and_splice(callee, arguments, body);
    node.attributes.set(attribute, std::make_shared<const Graph>(std::move(body)));
  }
}

std::optional<std::string> FunctionLibrary::callee_of(const GraphNode& node) const {
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall") {
    return node.attributes.get<FunctionName>("f").name;
  }
  return entries_.contains(node.op) ? std::optional(node.op) : std::nullopt;
}

const Graph& FunctionLibrary::inlined(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail(Code::not_found, "there is no function '{}'", name);
  auto& [body, result] = found->second;
  if (result) return *result;
  if (std::ranges::count(call_stack_, name) > 0) {
    fail(Code::unimplemented, "function '{}' calls itself", name);
  }
  if (call_stack_.size() == max_depth) {
    fail(Code::resource_exhausted, "calls are nested more than {} deep", max_depth);
  }
  call_stack_.push_back(name);
  const Status status =
      attempt([&] { result = inline_calls(at("function '" + name + "'", body)); });
  call_stack_.pop_back();
  if (!result) throw Error(status);
  return *result;
}

std::vector<Value> FunctionLibrary::count_and_splice(const Graph& callee,
                                                     const std::vector<Value>& arguments,
                                                     Graph& target) {
  for_each_node(callee, [&](const GraphNode&) { ++spliced_nodes_; });
  if (spliced_nodes_ > max_nodes) {
    fail(Code::resource_exhausted, "inlining calls makes more than {} nodes", max_nodes);
  }
  return splice(callee, arguments, target);
}

}  // namespace troupe
