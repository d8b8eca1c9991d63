#include <algorithm>
#include <set>

#include "devices/ops/nn/fused.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/pattern_match.hpp"
#include "devices/plan/loops/loops.hpp"
#include "devices/plan/passes/shape_trace.hpp"

namespace troupe {
namespace {

/// About 20 microseconds. An iteration that takes longer already uses all threads.
constexpr double max_iteration_work = 600'000;

/// Whether a scan alone could use no more than two threads, by giving each some rows.
bool uses_few_threads(const Graph& graph, const GraphNode& node, int threads, ShapeTrace* trace) {
  if (node.op != Scan::op) return false;
  return ShapeTrace::guard(trace, Operation(node, graph), "narrow", [threads](const Operation& op) {
    const Scan scan = Scan::of(op);
    const std::int64_t rows = scan.rows_of(op);
    return std::min<std::int64_t>(rows, threads) <= 2 &&
           scan.work_per_step(rows) < max_iteration_work;
  });
}

struct IndependentScan {
  int index;
  /// The nodes between the two scans that depend on the first, and so must wait for both.
  std::set<int> waiting;
};

/// The next scan, if it can run in parallel with `first`.
std::optional<IndependentScan> next_independent_scan(
    const Graph& graph, int first, FunctionRef<bool(const GraphNode&)> is_wanted) {
  std::set<int> waiting;
  for (int i = first + 1; i < std::ssize(graph.nodes); ++i) {
    const GraphNode& node = graph.nodes[i];
    if (has_side_effects(node) || definition_of(node.op).family == Family::exchange) break;
    const bool waits = std::ranges::any_of(node.inputs, [&](Value input) {
      return input.node == first || waiting.contains(input.node);
    });
    if (node.op == Scan::op) {
      if (waits || !is_wanted(node)) break;
      return IndependentScan{i, std::move(waiting)};
    }
    if (waits) waiting.insert(i);
  }
  return {};
}

void emit_pair(const Graph& graph, std::array<int, 2> indices, Rewriter& rewriter) {
  GraphNode pair{.name = graph.nodes[indices[0]].name, .op = std::string(ParallelOps::op)};
  Types& types = pair.types.emplace();
  Graph members;
  for (const int index : indices) {
    GraphNode member = rewriter.translated(index);
    for (Value& input : member.inputs) {
      pair.inputs.push_back(input);
      input = members.add_parameter("input");
      members.nodes.back().types = Types{*rewriter.target().type(pair.inputs.back())};
    }
    std::vector<Value> outputs;
    for (const TensorType& type : member.types.value()) {
      outputs.push_back(
          {static_cast<int>(rewriter.target().nodes.size()), static_cast<int>(types.size())});
      types.push_back(type);
      pair.symbols.push_back(graph.symbol({index, static_cast<int>(outputs.size()) - 1}));
    }
    rewriter.replace(index, std::move(outputs));
    members.add(std::move(member));
  }
  pair.attributes = ParallelOps{std::make_shared<const Graph>(std::move(members))}.to_attributes();
  rewriter.target().add(std::move(pair));
}

}  // namespace

Graph parallelise_scans(Graph graph, int threads, ShapeTrace* trace) {
  if (threads < 2 || !has_op(graph, Scan::op)) return graph;
  Rewriter rewriter(graph);
  const auto is_wanted = [&](const GraphNode& node) {
    return uses_few_threads(graph, node, threads, trace);
  };
  const auto keep = [&](int index) { rewriter.emit(index, rewriter.translated(index)); };
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const auto partner =
        is_wanted(graph.nodes[i]) ? next_independent_scan(graph, i, is_wanted) : std::nullopt;
    if (!partner) {
      keep(i);
      continue;
    }
    for (int between = i + 1; between < partner->index; ++between) {
      if (!partner->waiting.contains(between)) keep(between);
    }
    emit_pair(graph, {i, partner->index}, rewriter);
    std::ranges::for_each(partner->waiting, keep);
    i = partner->index;
  }
  return rewriter.finish();
}

}  // namespace troupe
