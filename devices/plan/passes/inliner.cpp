#include "devices/plan/passes/inliner.hpp"

#include <algorithm>

#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/expand_loop_ops.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/core/device_name.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

bool is_graph(const GraphNode& node, const std::string& attribute) {
  const auto found = node.attributes.entries().find(attribute);
  return found != node.attributes.entries().end() &&
         std::holds_alternative<GraphPtr>(found->second);
}

/// The device of a callee's node, which takes from its call the task or the device that it leaves
/// open.
std::string within_call(const std::string& device, const std::string& call_device) {
  DeviceName merged = DeviceName::parse(device);
  const DeviceName call = DeviceName::parse(call_device);
  if (merged == merged.within_task())
    merged = {call.job, call.replica, call.task, merged.type, merged.index};
  if (!merged.type) merged = {merged.job, merged.replica, merged.task, call.type, call.index};
  return to_string(merged);
}

/// How deep bodies lie within each other.
std::size_t nesting_of(const Graph& graph) {
  std::size_t deepest = 0;
  for (const GraphNode& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes.entries()) {
      const auto* body = std::get_if<GraphPtr>(&attribute);
      if (body != nullptr) deepest = std::max(deepest, nesting_of(**body) + 1);
    }
  }
  return deepest;
}

}  // namespace

void Inliner::add(const std::string& name, std::function<Graph()> body) {
  entries_[name] = {std::move(body)};
}

Graph Inliner::inline_calls(const Graph& graph) {
  Rewriter rewriter(graph);
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    if (const auto callee = callee_of(node)) {
      Graph& target = rewriter.target();
      const std::size_t first = target.nodes.size();
      rewriter.replace(i, count_and_splice(inlined(*callee), node.inputs, target));
      for (GraphNode& added : std::span(target.nodes).subspan(first)) {
        if (!node.device.empty()) added.device = within_call(added.device, node.device);
      }
    } else if (const auto loop = expand_loop_op(node)) {
      rewriter.replace(i, count_and_splice(inline_calls(*loop), node.inputs, rewriter.target()));
    } else {
      inline_bodies(node);
      rewriter.emit(i, std::move(node));
    }
  }
  return rewriter.finish();
}

void Inliner::inline_bodies(GraphNode& node) {
  const OpDefinition* op = find_op(node.op);
  if (op == nullptr) return;
  const auto copy_of = [&](const std::string& function) {
    const Graph& callee = inlined(function);
    Graph body;
    std::vector<Value> arguments(callee.parameters);
    for (Value& argument : arguments) argument = body.add_parameter("argument");
    body.results = count_and_splice(callee, arguments, body);
    return body;
  };
  if (op->family != Family::control) {
    // An Xla op's reducer or comparator.
    for (const OpSchema::AttributeSpec& spec : op->attributes) {
      if (spec.type != "func") continue;
      const auto* function = std::get_if<FunctionName>(node.attributes.find(spec.name));
      if (function == nullptr) continue;
      node.attributes.set(spec.name, std::make_shared<const Graph>(copy_of(function->name)));
    }
    return;
  }
  const Control control = Control::of(node);
  for (int i = 0; i < control.bodies(); ++i) {
    const std::string& attribute = control.attributes[i];
    Graph body;
    // Those that were made of TensorFlow 1's branches and loops are graphs already.
    if (is_graph(node, attribute)) {
      body =
          nested(node.name + ":" + attribute, [&] { return inline_calls(control.body(node, i)); });
    } else {
      body = copy_of(control.function(node, i));
    }
    node.attributes.set(attribute, std::make_shared<const Graph>(std::move(body)));
  }
}

std::optional<std::string> Inliner::callee_of(const GraphNode& node) const {
  // A BatchFunction's result does not depend on which calls it batches together.
  if (node.op == "PartitionedCall" || node.op == "StatefulPartitionedCall" ||
      node.op == "BatchFunction") {
    return node.attributes.get<FunctionName>("f").name;
  }
  return entries_.contains(node.op) ? std::optional(node.op) : std::nullopt;
}

const Graph& Inliner::inlined(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail(Code::not_found, "there is no function '{}'", name);
  auto& [body, result] = found->second;
  if (result) return *result;
  if (std::ranges::count(call_stack_, name) > 0) {
    fail(Code::unimplemented, "function '{}' calls itself", name);
  }
  result =
      nested(name, [&] { return inline_calls(with_context("function '" + name + "'", body)); });
  return *result;
}

Graph Inliner::nested(const std::string& name, const std::function<Graph()>& make) {
  if (call_stack_.size() == max_depth) {
    fail(Code::resource_exhausted, "calls are nested more than {} deep", max_depth);
  }
  call_stack_.push_back(name);
  Graph graph;
  const Status status = catch_status([&] { graph = make(); });
  call_stack_.pop_back();
  if (!status.ok()) throw Error(status);
  return graph;
}

std::vector<Value> Inliner::count_and_splice(const Graph& callee,
                                             const std::vector<Value>& arguments, Graph& target) {
  // A function that was inlined before does not show in the stack of calls.
  if (call_stack_.size() + nesting_of(callee) > max_depth) {
    fail(Code::resource_exhausted, "branches and loops are nested more than {} deep", max_depth);
  }
  for_each_node(callee, [&](const GraphNode&) { ++spliced_nodes_; });
  if (spliced_nodes_ > max_nodes) {
    fail(Code::resource_exhausted, "inlining calls makes more than {} nodes", max_nodes);
  }
  return splice(callee, arguments, target);
}

}  // namespace troupe
