#include "devices/plan/loops/trip_count.hpp"

#include <algorithm>

#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/pattern_match.hpp"

namespace troupe {

bool is_loop(const GraphNode& node) {
  return definition_of(node.op).family == Family::control &&
         Control::kind_of(node.op) == Control::Kind::loop;
}

std::optional<int> parameter_of(const Graph& body, Value value) {
  const GraphNode& node = body.nodes[value.node];
  return node.op == parameter_op ? std::optional(parameter_index(node)) : std::nullopt;
}

std::optional<std::int64_t> constant_count(const Graph& graph, Value value) {
  const Tensor* constant = graph.known(value);
  if (constant == nullptr || type_of(*constant) != TensorType{DType::int32, {}}) return {};
  return constant->values<std::int32_t>()[0];
}

std::optional<std::int64_t> first_count(const Graph& graph, const GraphNode& loop,
                                        const Graph& body, Value value) {
  const std::optional<int> counter = parameter_of(body, value);
  if (!counter) return {};
  const Graph& step = Control::of(loop).body(loop, 1);
  const GraphNode& next = step.nodes[step.results[*counter].node];
  const bool counts = is_sum(next) && parameter_of(step, next.inputs[0]) == counter &&
                      constant_count(step, next.inputs[1]) == 1;
  return counts ? constant_count(graph, loop.inputs[*counter]) : std::nullopt;
}

std::optional<std::int64_t> count_steps(const Graph& graph, const GraphNode& loop) {
  const Graph& test = Control::of(loop).body(loop, 0);
  if (test.results.size() != 1 || has_side_effects(test)) return {};
  const GraphNode& verdict = test.nodes[test.results[0].node];
  std::optional<std::int64_t> steps;
  for (const Value condition : verdict.op == "LogicalAnd" ? verdict.inputs : test.results) {
    const GraphNode& less = test.nodes[condition.node];
    if (less.op != "Less") return {};
    const std::optional<std::int64_t> first = first_count(graph, loop, test, less.inputs[0]);
    const std::optional<std::int64_t> limit = constant_count(test, less.inputs[1]);
    if (!first || !limit) return {};
    steps = std::min(steps.value_or(*limit - *first), *limit - *first);
  }
  return steps;
}

}  // namespace troupe
