#include "devices/plan/loops/unroll_loops.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "devices/ops/control/control.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/loops/loops.hpp"
#include "devices/plan/loops/trip_count.hpp"
#include "devices/plan/passes/cse.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "devices/plan/passes/specialise.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr int max_iterations = 1024;
constexpr std::size_t max_nodes = 100'000;
// A trip count may become known only once the preceding or enclosing loop is unrolled.
constexpr int max_unroll_rounds = 16;

bool is_control(const GraphNode& node) {
  return definition_of(node.op).family == Family::control;
}

std::ptrdiff_t count_host_nodes(const Graph& graph) {
  return std::ranges::count_if(
      graph.nodes, [](const GraphNode& node) { return !node.types || is_control(node); });
}

bool is_candidate(const GraphNode& node) {
  if (!is_loop(node)) return false;
  const Control control = Control::of(node);
  // Other ranks might not unroll this loop, and would then start collectives in a different order.
  bool communicates = false;
  for_each_node(control.body(node, 1), [&](const GraphNode& each) {
    communicates = communicates || definition_of(each.op).family == Family::exchange;
  });
  const Graph& condition = control.body(node, 0);
  return node.device.empty() && !communicates && condition.results.size() == 1 &&
         !has_side_effects(condition);
}

Graph specialised_to(const Graph& body, std::span<const Value> values, const Graph& outer,
                     Device& host) {
  std::vector<Operand> operands;
  for (const Value value : values) {
    const TensorType* type = outer.type(value);
    operands.push_back({type != nullptr ? *type : TensorType(), outer.constant(value)});
  }
  Graph graph = specialise(body, operands, host);
  for (GraphNode& node : graph.nodes) node.device.clear();
  return graph;
}

/// Appends the iterations to `target`, and returns the loop's results. On failure it appends
/// nothing. It sets `is_counted` unless the trip count depends on data.
std::optional<std::vector<Value>> unroll(const GraphNode& loop, Graph& target, Device& host,
                                         bool& is_counted) {
  const Control control = Control::of(loop);
  const std::size_t size_before = target.nodes.size();
  const bool were_others_counted = std::exchange(is_counted, true);
  std::vector<Value> values = loop.inputs;
  // What follows from the weights alone is folded once, for all iterations.
  const Graph body = specialise(control.body(loop, 1), std::vector<Operand>(values.size()), host);
  for (int i = 0; i <= max_iterations && target.nodes.size() < max_nodes; ++i) {
    const Graph condition = specialised_to(control.body(loop, 0), values, target, host);
    const Tensor* predicate = condition.constant(condition.results[0]);
    if (predicate == nullptr) {
      is_counted = were_others_counted;
      break;
    }
    if (!is_true(*predicate)) return values;
    values = splice(specialised_to(body, values, target, host), values, target);
  }
  target.nodes.resize(size_before);
  return {};
}

/// Returns nothing if no loop could be unrolled.
std::optional<Graph> unroll_each(const Graph& graph, Device& host, bool& is_counted) {
  Rewriter rewriter(graph);
  bool has_unrolled = false;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    GraphNode node = rewriter.translated(i);
    auto results =
        is_candidate(node) ? unroll(node, rewriter.target(), host, is_counted) : std::nullopt;
    if (results) {
      rewriter.replace(i, std::move(*results));
      has_unrolled = true;
    } else {
      rewriter.emit(i, std::move(node));
    }
  }
  return has_unrolled ? std::optional(rewriter.finish()) : std::nullopt;
}

/// Each iteration has its own node for a weight, and a device would hold a copy for each.
Graph share_constants(const Graph& graph) {
  Rewriter rewriter(graph);
  std::map<const void*, int> first_nodes;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Tensor* constant = graph.constant({i, 0});
    const int first =
        constant != nullptr ? first_nodes.try_emplace(constant->data(), i).first->second : i;
    if (first != i && graph.nodes[first].types == graph.nodes[i].types) {
      rewriter.replace(i, {rewriter.translate({first, 0})});
    } else {
      rewriter.emit(i, rewriter.translated(i));
    }
  }
  return rewriter.finish();
}

}  // namespace

std::optional<Graph> unroll_loops(const Graph& traced, std::span<const Operand> parameters,
                                  Device& host) {
  if (std::ranges::none_of(traced.nodes, is_candidate)) return {};
  Graph graph = without_symbols(traced);
  bool is_counted = false;
  std::optional<Graph> unrolled;
  // An error in a body counts only if the body runs, and then the loop reports it.
  const Status status = catch_status([&] {
    for (int round = 0; round < max_unroll_rounds; ++round) {
      const auto next =
          unroll_each(hoist_loop_inputs(unrolled ? *unrolled : graph), host, is_counted);
      if (!next) break;
      unrolled = specialise(scalarise_lists(*next), parameters, host);
    }
  });
  if (!is_counted) return {};
  const bool is_profitable =
      status.ok() && unrolled && count_host_nodes(*unrolled) < count_host_nodes(graph);
  return is_profitable ? share_constants(*unrolled) : std::move(graph);
}

}  // namespace troupe
