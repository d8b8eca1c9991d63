#include "runtime/formats/graphdef/guarded_graph.hpp"

#include <utility>

#include "devices/plan/passes/outliner.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

// Branches that are nested deeper still work, but what follows them stays in an If.
constexpr int max_steps_outwards = 64;

/// The branch that runs instead of `body` when that is dead. It returns dummies.
GraphPtr skip(const Graph& body) {
  Graph graph{.parameters = body.parameters};
  graph.results.assign(body.results.size(), graph.add_constant("dead", Tensor::scalar(false)));
  graph.nodes[0].types.reset();
  return std::make_shared<const Graph>(std::move(graph));
}

/// The part of a node's name that it shares with its neighbours.
std::string scope_of(const std::string& name) {
  return name.substr(0, name.rfind('/'));
}

}  // namespace

GuardedGraph::GuardedGraph() {
  for (const bool holds : {true, false}) {
    conditions_.push_back({.holds = add_constant(Tensor::scalar(holds))});
  }
}

Value GuardedGraph::add_parameter(std::string name) {
  guards_.push_back(Guard::always);
  return graph_.add_parameter(std::move(name));
}

Value GuardedGraph::add_constant(const Tensor& value) {
  return add({"constant", "Const", {}, {{"value", value}}});
}

Value GuardedGraph::add(GraphNode node, Guard guard) {
  if (guard == Guard::never) return holds(Guard::never);
  const bool is_harmless = node.op == "Const" || node.op == "VarHandleOp";
  guards_.push_back(is_harmless ? Guard::always : guard);
  return graph_.add(std::move(node));
}

std::optional<bool> GuardedGraph::known_truth(Value value) const {
  const Tensor* constant = graph_.constant(value);
  if (constant == nullptr || type_of(*constant) != TensorType{DType::boolean, {}}) return {};
  return *static_cast<const std::byte*>(constant->data()) != std::byte{};
}

Guard GuardedGraph::when(Guard outer, Value predicate, bool side) {
  if (outer == Guard::never) return outer;
  if (const auto truth = known_truth(predicate)) return *truth == side ? outer : Guard::never;
  const auto [entry, is_new] =
      known_.try_emplace({outer, predicate, side}, static_cast<Guard>(conditions_.size()));
  if (!is_new) return entry->second;
  const std::string name = node(predicate).name;
  Value value = add({name, "EnsureShape", {predicate}, {{"shape", PartialShape{Ints()}}}});
  if (!side) value = add({name, "LogicalNot", {value}});
  if (outer != Guard::always) value = add({name, "LogicalAnd", {holds(outer), value}});
  conditions_.push_back({outer, predicate, value});
  return entry->second;
}

std::vector<Guard> GuardedGraph::cases(Guard outer, Value index, int count) {
  std::vector<Guard> guards;
  for (int i = 0; i + 1 < count; ++i) {
    const auto [is_chosen, is_new] = comparisons_.try_emplace({outer, index, i});
    if (is_new) {
      const Value number = add_constant(Tensor::scalar(i));
      is_chosen->second = add({node(index).name, "Equal", {index, number}}, outer);
    }
    guards.push_back(when(outer, is_chosen->second, true));
    outer = when(outer, is_chosen->second, false);
  }
  guards.push_back(outer);
  return guards;
}

bool GuardedGraph::implies(Guard inner, Guard outer) const {
  if (inner == Guard::never || outer == Guard::always) return true;
  for (int step = 0; inner > outer && step < max_steps_outwards; ++step) {
    inner = condition(inner).outer;
  }
  return inner == outer;
}

Guard GuardedGraph::both(Guard a, Guard b) {
  if (implies(a, b)) return a;
  if (implies(b, a)) return b;
  return when(std::max(a, b), holds(std::min(a, b)), true);
}

Guard GuardedGraph::either(Guard a, Guard b) {
  if (implies(a, b)) return b;
  if (implies(b, a)) return a;
  if (condition(a).outer == condition(b).outer &&
      condition(a).predicate == condition(b).predicate) {
    return condition(a).outer;
  }
  return when(Guard::always, add({node(holds(a)).name, "LogicalOr", {holds(a), holds(b)}}), true);
}

Value GuardedGraph::choose(const std::string& name, Guard guard, Value if_true, Value if_false) {
  if (guard == Guard::always || if_true == if_false) return if_true;
  return add({name,
              "If",
              {holds(guard), if_true, if_false},
              {{"then_branch", pick_parameter(2, 0)}, {"else_branch", pick_parameter(2, 1)}}});
}

std::vector<GuardedValue> GuardedGraph::merge(const std::string& name,
                                              std::span<const GuardedValue> inputs) {
  require(!inputs.empty(), "it has no inputs");
  GuardedValue merged{holds(Guard::never), Guard::never};
  Value index = merged.value;
  for (int i = static_cast<int>(inputs.size()) - 1; i >= 0; --i) {
    const auto [value, guard] = inputs[i];
    if (guard == Guard::never) continue;
    const Guard wins = merged.guard == Guard::never ? Guard::always : guard;
    index = choose(name, wins, add_constant(Tensor::scalar(i)), index);
    merged = {choose(name, wins, value, merged.value), either(guard, merged.guard)};
  }
  return {merged, {index, merged.guard}};
}

Graph GuardedGraph::finish(std::vector<Value> results) && {
  graph_.results = std::move(results);
  if (known_.empty()) return std::move(graph_);
  Outliner outliner(graph_);
  Guard open = Guard::always;
  for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
    const bool is_source = graph_.nodes[i].op == "Const" || graph_.nodes[i].op == parameter_op;
    if (!is_source && std::exchange(open, guards_[i]) != guards_[i]) outliner.close();
    guards_[i] == Guard::always ? outliner.pass(i) : outliner.join(i);
  }
  return outliner.outline(false, [&](int first, Graph& body, std::vector<Value>& inputs) {
    inputs.insert(inputs.begin(), holds(guards_[first]));
    return GraphNode{scope_of(graph_.nodes[first].name),
                     "If",
                     std::move(inputs),
                     {{"else_branch", skip(body)},
                      {"then_branch", std::make_shared<const Graph>(std::move(body))}}};
  });
}

GraphPtr pick_parameter(int parameters, int picked) {
  Graph graph{.parameters = picked};
  graph.results = {graph.add_parameter("argument")};
  graph.parameters = parameters;
  return std::make_shared<const Graph>(std::move(graph));
}

}  // namespace troupe
