#include "devices/plan/passes/functionalize_control.hpp"

#include <algorithm>
#include <set>

#include "devices/ops/control/control.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Names = std::vector<std::string>;

int count_outputs(const FunctionalGraph& body) {
  const auto& [reads, writes, returned] = body.variables;
  return static_cast<int>(body.graph.results.size() - writes.size() + returned.size());
}

/// Returns `body` with the variables `inputs` as extra parameters, and `outputs` as extra results.
Graph thread_variables(const FunctionalGraph& body, const Names& inputs, const Names& outputs) {
  const auto& [reads, writes, returned] = body.variables;
  Graph graph;
  std::vector<Value> arguments(body.graph.parameters - reads.size());
  for (Value& argument : arguments) argument = graph.add_parameter("argument");
  std::map<std::string, Value> values;
  for (const std::string& name : inputs) values[name] = graph.add_parameter(name);
  for (const std::string& name : reads) arguments.push_back(values.at(name));

  const std::vector<Value> results = splice(body.graph, arguments, graph);
  for (std::size_t i = 0; i < writes.size(); ++i) values[writes[i]] = results[i];
  graph.results.assign(results.begin() + std::ssize(writes), results.end());
  for (const std::string& name : outputs) graph.results.push_back(values.at(name));
  return graph;
}

/// Threads variables through a loop's condition. If it writes any, it also returns all loop values.
Graph thread_condition(const FunctionalGraph& condition, const Names& variables) {
  if (condition.variables.writes.empty()) return thread_variables(condition, variables, {});
  Graph graph = thread_variables(condition, variables, variables);
  // The graph starts with one node for each parameter.
  std::vector<Value> unchanged(graph.parameters - variables.size());
  for (int i = 0; i < std::ssize(unchanged); ++i) unchanged[i] = {i, 0};
  graph.results.insert(graph.results.begin() + 1, unchanged.begin(), unchanged.end());
  return graph;
}

void check_loop(const FunctionalGraph& condition, const FunctionalGraph& body, int values,
                const std::map<int, std::string>& variables) {
  require(count_outputs(condition) == 1 && condition.variables.returned.empty(),
          "its condition must have one tensor as its output");
  require(count_outputs(body) == values, "its body takes {} values but returns {}", values,
          count_outputs(body));
  if (body.variables.returned != variables) {
    fail(Code::unimplemented, "its body does not return each variable in its place");
  }
}

void check_branches(const FunctionalGraph& first, const FunctionalGraph& second) {
  require(count_outputs(first) == count_outputs(second), "its branches have {} and {} outputs",
          count_outputs(first), count_outputs(second));
  if (first.variables.returned != second.variables.returned) {
    fail(Code::unimplemented, "its branches return different variables");
  }
}

}  // namespace

FunctionalControl functionalize_control(GraphNode node, const Graph& graph) {
  const Control control = Control::of(node);
  const int arguments = static_cast<int>(node.inputs.size()) - control.first_argument();
  require(arguments >= 0, "it has no condition");

  FunctionalControl functional;
  std::map<int, GraphNode> handles;
  std::map<int, std::string> names;
  for (int i = arguments - 1; i >= 0; --i) {
    const auto input = node.inputs.begin() + control.first_argument() + i;
    const GraphNode& source = graph.nodes[input->node];
    if (source.op != "VarHandleOp") continue;
    handles[i] = functional.handles[names[i] = variable_name(source)] = source;
    node.inputs.erase(input);
  }

  std::vector<FunctionalGraph> bodies(control.bodies());
  std::set<std::string> written;
  std::set<std::string> only_read;
  for (int i = 0; i < control.bodies(); ++i) {
    const Graph& body = control.body(node, i);
    require(body.parameters == arguments, "'{}' takes {} inputs, not {}", control.attributes[i],
            body.parameters, arguments);
    bodies[i] = functionalize(bind_variables(body, handles));
    written.insert(bodies[i].variables.writes.begin(), bodies[i].variables.writes.end());
    only_read.insert(bodies[i].variables.reads.begin(), bodies[i].variables.reads.end());
  }
  if (control.is_loop()) {
    check_loop(bodies[0], bodies[1], arguments, names);
  } else {
    for (const FunctionalGraph& branch : bodies) check_branches(bodies[0], branch);
  }

  // A loop returns every value that it takes. With the written variables first, the trailing
  // outputs can be ignored.
  auto& [reads, writes, returned] = functional.variables;
  reads = writes = {written.begin(), written.end()};
  std::ranges::set_difference(only_read, written, std::back_inserter(reads));
  returned = bodies.back().variables.returned;
  for (int i = 0; i < control.bodies(); ++i) {
    Graph body = control.is_loop() && i == 0
                     ? thread_condition(bodies[i], reads)
                     : thread_variables(bodies[i], reads, control.is_loop() ? reads : writes);
    node.attributes.set(control.attributes[i], std::make_shared<const Graph>(std::move(body)));
  }
  functional.outputs = count_outputs(bodies.back());
  functional.node = std::move(node);
  return functional;
}

}  // namespace troupe
