#include "runtime/function_library.hpp"

#include <algorithm>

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
      rewriter.replace(i, splice(inlined(*callee), node.inputs, rewriter.target()));
    } else {
      rewriter.emit(i, std::move(node));
    }
  }
  return rewriter.finish();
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

std::vector<Value> FunctionLibrary::splice(const Graph& callee, const std::vector<Value>& arguments,
                                           Graph& target) {
  require(std::ssize(arguments) == callee.parameters, "a function of {} inputs is called with {}",
          callee.parameters, arguments.size());
  spliced_nodes_ += callee.nodes.size();
  if (spliced_nodes_ > max_nodes) {
    fail(Code::resource_exhausted, "inlining calls makes more than {} nodes", max_nodes);
  }
  std::vector<Value> first_outputs;
  const auto translate = [&](Value value) {
    const Value first = first_outputs[value.node];
    return Value{first.node, first.output + value.output};
  };
  for (GraphNode node : callee.nodes) {
    std::ranges::transform(node.inputs, node.inputs.begin(), translate);
    first_outputs.push_back(node.op == parameter_op ? arguments[parameter_index(node)]
                                                    : target.add(std::move(node)));
  }
  std::vector<Value> results;
  std::ranges::transform(callee.results, std::back_inserter(results), translate);
  return results;
}

}  // namespace troupe
