#include <algorithm>
#include <map>

#include "devices/cuda/chain.hpp"
#include "devices/ops/registry.hpp"
#include "devices/plan/chains.hpp"
#include "devices/plan/rewriter.hpp"

namespace troupe::cuda {
namespace {

// A thread holds several elements of each, and more would spill its registers.
constexpr std::size_t max_fused_inputs = 24;
constexpr std::size_t max_fused_steps = 96;

bool are_alike(const StridedView& a, const StridedView& b) {
  const auto is_same = [](const StridedView::Axis& x, const StridedView::Axis& y) {
    return x.size == y.size && x.stride == y.stride;
  };
  return a.offset == b.offset && std::ranges::equal(std::span(a.axes).first(a.rank),
                                                    std::span(b.axes).first(b.rank), is_same);
}

bool is_in_order(const StridedView& view) {
  return view.offset == 0 && view.is_contiguous();
}

bool is_fusible(const Operation& op) {
  return op.op() != Chain::op && Chain::can_express(op);
}

/// A fused node, while it is put together.
struct Draft {
  Chain chain;
  std::vector<Value> sources;

  /// The register of an input, which is added if it is new.
  int input(Value source, const Chain::Input& wanted) {
    for (int i = 0; i < std::ssize(sources); ++i) {
      if (sources[i] == source && are_alike(chain.inputs[i].view, wanted.view)) return i;
    }
    sources.push_back(source);
    chain.inputs.push_back(wanted);
    return static_cast<int>(sources.size()) - 1;
  }
};

std::optional<GraphNode> fuse(const Graph& graph, const std::set<int>& members,
                              const std::vector<int>& outputs) {
  Draft draft;
  std::map<int, Chain> parts;
  for (const int member : members) {
    const GraphNode& node = graph.nodes[member];
    const Chain& part = parts[member] = Chain::of(Operation(node, graph));
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!members.contains(node.inputs[i].node)) draft.input(node.inputs[i], part.inputs[i]);
    }
  }
  Chain& chain = draft.chain;
  std::map<int, int> result_of;
  for (const auto& [member, part] : parts) {
    std::vector<int> renamed;
    for (const Value input : graph.nodes[member].inputs) {
      renamed.push_back(members.contains(input.node)
                            ? result_of[input.node]
                            : draft.input(input, part.inputs[renamed.size()]));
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
  return GraphNode{{}, std::string(Chain::op), draft.sources, chain.to_attributes()};
}

/// Where `value` is one strided copy of another, which can be read in whole memory transactions,
/// replaces it by that one, and returns the view.
std::optional<StridedView> look_through(const Graph& graph, Value& value) {
  Value moved = value;
  while (definition_of(graph.nodes[moved.node].op).family == Family::view &&
         graph.nodes[moved.node].types) {
    moved = graph.nodes[moved.node].inputs[0];
  }
  const GraphNode& node = graph.nodes[moved.node];
  const OpDefinition& definition = definition_of(node.op);
  if (definition.family != Family::rearrange || !node.types) return {};
  auto copies = std::get<RearrangeRule>(definition.rule)(Operation(node, graph)).copies;
  std::erase_if(copies, [&](const auto& copy) { return copy.output != moved.output; });
  if (copies.size() != 1) return {};
  const auto& [from, to, input, output] = copies[0];
  if (!is_in_order(to) || to.elements() != graph.type(moved)->shape.elements() ||
      std::abs(from.axes[from.rank - 1].stride) > 1) {
    return {};
  }
  value = node.inputs[input];
  return from;
}

/// A recurrent cell splits its gates, and a mean's gradient is a tile. Neither needs a copy.
Graph read_through_copies(Graph graph) {
  for (GraphNode& node : graph.nodes) {
    if (!node.types || !Chain::can_express(Operation(node, graph))) continue;
    Chain chain = Chain::of(Operation(node, graph));
    bool has_changed = false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      StridedView& view = chain.inputs[i].view;
      while (is_in_order(view)) {
        const std::optional<StridedView> through = look_through(graph, node.inputs[i]);
        if (!through) break;
        view = *through;
        has_changed = true;
      }
    }
    if (!has_changed) continue;
    node.op = Chain::op;
    node.attributes = chain.to_attributes();
  }
  return prune(std::move(graph));
}

}  // namespace

Graph fuse_chains(const Graph& graph) {
  return read_through_copies(join_chains(graph, {is_fusible, fuse}));
}

}  // namespace troupe::cuda
