#include <algorithm>
#include <map>

#include "devices/cuda/codegen/chain.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/fusion/elementwise_chains.hpp"
#include "devices/plan/passes/rewriter.hpp"
#include "devices/plan/passes/shape_trace.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

// A thread holds several elements of each input and step, and more would spill its registers.
constexpr std::size_t max_fused_inputs = 24;
constexpr std::size_t max_fused_steps = 96;

bool is_in_order(const StridedView& view) {
  return view.offset == 0 && view.is_contiguous();
}

bool is_fusible(const Operation& op) {
  return op.op() != Chain::op && Chain::can_express(op);
}

/// A fused node under construction.
struct ChainBuilder {
  Chain chain;
  std::vector<Value> sources;

  /// The register of an input, which is added if it is new.
  int input(Value source, const Chain::Input& wanted) {
    for (int i = 0; i < std::ssize(sources); ++i) {
      if (sources[i] == source && chain.inputs[i].added_axes == wanted.added_axes) return i;
    }
    sources.push_back(source);
    chain.inputs.push_back(wanted);
    return static_cast<int>(sources.size()) - 1;
  }
};

std::optional<GraphNode> fuse(const Graph& graph, const std::set<int>& members,
                              const std::vector<int>& outputs) {
  ChainBuilder builder;
  std::map<int, Chain> parts;
  for (const int member : members) {
    const GraphNode& node = graph.nodes[member];
    const Chain& part = parts[member] = Chain::of(Operation(node, graph));
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!members.contains(node.inputs[i].node)) builder.input(node.inputs[i], part.inputs[i]);
    }
  }
  Chain& chain = builder.chain;
  std::map<int, int> result_of;
  for (const auto& [member, part] : parts) {
    std::vector<int> renamed;
    for (const Value input : graph.nodes[member].inputs) {
      renamed.push_back(members.contains(input.node)
                            ? result_of[input.node]
                            : builder.input(input, part.inputs[renamed.size()]));
    }
    for (Chain::Step step : part.steps) {
      for (int& operand : step.operands) operand = renamed[operand];
      renamed.push_back(chain.registers());
      chain.steps.push_back(step);
    }
    result_of[member] = renamed[part.results[0]];
  }
  if (chain.inputs.size() > max_fused_inputs || chain.steps.size() > max_fused_steps ||
      chain.inputs.size() + outputs.size() > Chain::max_tensors) {
    return {};
  }
  for (const int output : outputs) chain.results.push_back(result_of[output]);
  return GraphNode{{}, std::string(Chain::op), builder.sources, chain.to_attributes()};
}

/// The single strided copy that produces `output`, if its reads would be coalesced.
std::optional<Rearrangement::Copy> only_copy(const Operation& op, int output) {
  auto copies = std::get<RearrangeRule>(op.definition().rule)(op).copies;
  std::erase_if(copies, [&](const auto& copy) { return copy.output != output; });
  if (copies.size() != 1) return {};
  const Rearrangement::Copy& copy = copies[0];
  const bool suits = is_in_order(copy.to) &&
                     copy.to.elements() == op.output(output).shape.elements() &&
                     std::abs(copy.from.axes[copy.from.rank - 1].stride) <= 1;
  return suits ? std::optional(copy) : std::nullopt;
}

/// If `value` is a strided copy of another value, replaces it by that value, and returns the view.
std::optional<ShapeTrace::Derived> look_through(const Graph& graph, Value& value,
                                                ShapeTrace* trace) {
  Value moved = value;
  while (definition_of(graph.nodes[moved.node].op).family == Family::view &&
         graph.nodes[moved.node].types) {
    moved = graph.nodes[moved.node].inputs[0];
  }
  const GraphNode& node = graph.nodes[moved.node];
  if (definition_of(node.op).family != Family::rearrange || !node.types) return {};
  const Operation op(node, graph);
  const auto copy = only_copy(op, moved.output);
  if (!copy) return {};
  value = node.inputs[copy->input];
  const auto rule = [input = copy->input, output = moved.output](const Operation& each) {
    const auto found = only_copy(each, output);
    require(found && found->input == input, "it is no longer one copy");
    return view_tensor(found->from);
  };
  return ShapeTrace::derive(trace, op, fmt::format("view {}", moved.output), rule);
}

/// Lets chains read strided views in place. A recurrent cell's split into gates, or the Tile in a
/// mean's gradient, then needs no copy.
Graph read_through_copies(const Graph& graph, ShapeTrace* trace) {
  Rewriter rewriter(graph);
  Graph& target = rewriter.target();
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    GraphNode node = rewriter.translated(index);
    if (node.types && Chain::can_express(Operation(node, target))) {
      Chain chain = Chain::of(Operation(node, target));
      for (std::size_t i = 0; i < chain.inputs.size(); ++i) {
        if (chain.inputs[i].added_axes != Chain::in_order) continue;
        const auto view = look_through(target, node.inputs[i], trace);
        if (!view) continue;
        chain.inputs[i].added_axes = Chain::explicit_view;
        node.inputs.push_back(add_derived(target, node.name, *view));
      }
      if (node.inputs.size() > chain.inputs.size()) {
        node.op = Chain::op;
        node.attributes = chain.to_attributes();
      }
    }
    rewriter.emit(index, std::move(node));
  }
  return rewriter.finish();
}

}  // namespace

Graph fuse_chains(const Graph& graph, ShapeTrace* trace) {
  return read_through_copies(join_chains(graph, {is_fusible, fuse}), trace);
}

}  // namespace troupe::cuda
