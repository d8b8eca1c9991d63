#include "runtime/core/function_ops.hpp"

#include "actors/eager/operation.hpp"
#include "devices/ops/control/control.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using FunctionFinder = FunctionRef<FunctionDefPtr(const std::string&)>;

bool holds_functions(const OpSchema::AttributeSpec& attribute) {
  return attribute.type == "func" || attribute.type == "list(func)";
}

/// Checks a callee against the node that passes it `arguments` tensors.
void check_arguments(const GraphNode& node, const FunctionDef& callee, std::size_t arguments) {
  require(std::cmp_equal(callee.inputs(), arguments), "function '{}' takes {} inputs, not {}",
          callee.name, callee.inputs(), arguments);
  const char* list = node.op.ends_with("While") ? "T" : "Tin";
  if (!node.attributes.has(list)) return;
  const std::span stated = node.attributes.list<DType>(list);
  require(stated.size() == arguments &&
              (callee.input_dtypes.empty() || std::ranges::equal(stated, callee.input_dtypes)),
          "attribute '{}' is {}, which does not fit the inputs of function '{}'", list,
          attribute_text(*node.attributes.find(list)), callee.name);
}

void check_results(const GraphNode& node, const FunctionDef& callee) {
  if (!node.attributes.has("Tout")) return;
  const std::size_t stated = node.attributes.list<DType>("Tout").size();
  require(stated == callee.graph.results.size(),
          "attribute 'Tout' has {} dtypes, but function '{}' has {} outputs", stated, callee.name,
          callee.graph.results.size());
}

/// The graph of `callee`, with all of `captures` as its last parameters. Its own start at `first`.
Graph with_all_captures(const FunctionDef& callee, std::size_t captures, std::size_t first,
                        bool returns_captures) {
  Graph body;
  std::vector<Value> arguments(callee.inputs());
  for (Value& argument : arguments) argument = body.add_parameter("argument");
  std::vector<Value> captured(captures);
  for (Value& value : captured) value = body.add_parameter("captured");
  std::ranges::copy(std::span(captured).subspan(first, callee.captures.size()),
                    std::back_inserter(arguments));
  body.results = splice(callee.graph, arguments, body);
  if (returns_captures) std::ranges::copy(captured, std::back_inserter(body.results));
  return body;
}

/// A graph that runs `node` on its parameters.
Graph graph_around(GraphNode node, std::size_t inputs, std::size_t outputs) {
  Graph graph;
  node.inputs.resize(inputs);
  for (Value& input : node.inputs) input = graph.add_parameter("input");
  const int position = graph.add(std::move(node)).node;
  for (int i = 0; std::cmp_less(i, outputs); ++i) graph.results.push_back({position, i});
  return graph;
}

/// Whatever any body has captured is a further input of all.
FunctionDefPtr control_function(const GraphNode& node, const std::weak_ptr<KernelCache>& kernels,
                                FunctionFinder function_named) {
  const Control control = Control::of(node);
  const std::size_t inputs = node.inputs.size();
  std::vector<FunctionDefPtr> bodies;
  std::vector<HandleDataPtr> captures;
  std::vector<DType> dtypes;
  for (int i = 0; i < control.bodies(); ++i) {
    const FunctionDef& body = *bodies.emplace_back(function_named(control.function(node, i)));
    check_arguments(node, body, inputs - control.first_argument());
    check_results(node, body);
    std::ranges::copy(body.captures, std::back_inserter(captures));
    if (body.input_dtypes.empty()) continue;
    require(dtypes.empty() || dtypes == body.input_dtypes,
            "function '{}' takes {}, but the one before it takes {}", body.name,
            attribute_text(body.input_dtypes), attribute_text(dtypes));
    dtypes = body.input_dtypes;
  }
  if (control.first_argument() > 0) {
    const bool is_case = control.kind == Control::Kind::numbered_case;
    dtypes.insert(dtypes.begin(), is_case ? DType::int32 : DType::invalid);
  }
  // The stated dtypes leave out the captures.
  Attributes attributes;
  if (const Attribute* branches = node.attributes.find("branches")) {
    attributes.set("branches", *branches);
  }
  for (std::size_t i = 0, first = 0; i < bodies.size(); first += bodies[i++]->captures.size()) {
    attributes.set(control.attributes[i],
                   std::make_shared<const Graph>(with_all_captures(
                       *bodies[i], captures.size(), first, control.is_loop() && i == 1)));
  }
  const std::size_t outputs = bodies.back()->graph.results.size();
  require(!control.is_loop() || outputs == inputs, "function '{}' must return {} tensors, not {}",
          bodies.back()->name, inputs, outputs);
  Graph graph = graph_around({node.name, node.op, {}, std::move(attributes)},
                             inputs + captures.size(), outputs);
  return std::make_shared<const FunctionDef>(node.op, std::move(graph), std::move(captures),
                                             kernels, std::move(dtypes));
}

/// For an op with a reducer or a comparator.
FunctionDefPtr kernel_function(const OpDefinition& op, GraphNode node,
                               const std::weak_ptr<KernelCache>& kernels,
                               FunctionFinder function_named) {
  for (const OpSchema::AttributeSpec& spec : op.attributes) {
    if (!holds_functions(spec)) continue;
    const FunctionDefPtr body = function_named(node.attributes.get<FunctionName>(spec.name).name);
    require(body->captures.empty(), "function '{}' must not capture anything", body->name);
    node.attributes.set(spec.name, std::make_shared<const Graph>(body->graph));
  }
  const std::size_t inputs = node.inputs.size();
  const int outputs = op.count_outputs(node.attributes, inputs);
  return std::make_shared<const FunctionDef>(op.name,
                                             graph_around(std::move(node), inputs, outputs),
                                             std::vector<HandleDataPtr>(), kernels);
}

}  // namespace

bool takes_functions(const OpDefinition& op) {
  // This is asked of every eager op, so it first rules out what it can without a search.
  if (op.family != Family::control && op.family != Family::structure &&
      !op.name.starts_with("Xla")) {
    return false;
  }
  return std::ranges::any_of(op.attributes, holds_functions);
}

FunctionDefPtr function_of_op(const OpDefinition& op, const Attributes& attributes,
                              std::size_t inputs, const std::weak_ptr<KernelCache>& kernels,
                              FunctionRef<FunctionDefPtr(const std::string&)> function_named) {
  const std::vector<HandleDataPtr> blanks(inputs);
  GraphNode node = EagerOperation{.op = &op, .attributes = &attributes, .inputs = blanks}.node();
  node.inputs.resize(inputs);
  return with_context(op.name, [&] {
    for (const OpSchema::AttributeSpec& spec : op.attributes) {
      require(
          !holds_functions(spec) || attributes.has(spec.name),
          "attribute '{}' must name a function of the library{}", spec.name,
          op.family == Family::control ? "; troupe::cond and troupe::while_loop take lambdas" : "");
    }
    op.check_node(node);
    if (op.family == Family::control) return control_function(node, kernels, function_named);
    if (op.family != Family::structure) return kernel_function(op, node, kernels, function_named);
    FunctionDefPtr callee = function_named(attributes.get<FunctionName>("f").name);
    check_arguments(node, *callee, inputs);
    check_results(node, *callee);
    return callee;
  });
}

}  // namespace troupe
