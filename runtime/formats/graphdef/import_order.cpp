#include "runtime/formats/graphdef/import_order.hpp"

#include <map>

#include "messages/support/fail.hpp"

namespace troupe {
namespace {

using Edges = std::vector<std::vector<int>>;

/// The order of `roots` breaks ties. It does not recurse, because a chain can be as long as the
/// graph.
std::vector<int> sort_topologically(const SourceNodes& nodes, const std::vector<int>& roots,
                                    const Edges& sources) {
  enum class State : std::uint8_t { unseen, under_way, done };
  std::vector<State> states(sources.size());
  std::vector<int> order;
  std::vector<std::pair<int, std::size_t>> stack;
  for (const int root : roots) {
    if (states[root] == State::unseen) stack.emplace_back(root, 0);
    while (!stack.empty()) {
      const int vertex = stack.back().first;
      const std::size_t next = stack.back().second++;
      if (next == sources[vertex].size()) {
        states[vertex] = State::done;
        order.push_back(vertex);
        stack.pop_back();
        continue;
      }
      states[vertex] = State::under_way;
      const int source = sources[vertex][next];
      // At least one of the two vertices is a node, and not the end of a frame.
      require(states[source] != State::under_way, "node '{}' is in a cycle that is no loop",
              nodes[std::min({vertex, source, nodes.size() - 1})].name());
      if (states[source] == State::unseen) stack.emplace_back(source, 0);
    }
  }
  return order;
}

class FrameFinder {
 public:
  FrameFinder(const SourceNodes& nodes, ImportOrder& order) : nodes_(&nodes), order_(&order) {}

  void visit(int index, const std::vector<int>& sources) {
    const schema::Node& node = (*nodes_)[index];
    int frame = sources.empty() ? 0 : order_->frame_of[sources[0]];
    for (const int source : sources) {
      require(order_->frame_of[source] == frame, "node '{}' has inputs from different loops",
              node.name());
    }
    const FlowRole role = flow_role(node.op());
    if (role == FlowRole::exit) {
      require(frame != 0, "node '{}' leaves no loop", node.name());
      order_->frames[frame].exits.push_back(index);
      frame = order_->frames[frame].parent;
    }
    order_->frame_of[index] = role == FlowRole::enter ? entered_by(node, frame) : frame;
  }

 private:
  int entered_by(const schema::Node& enter, int parent) {
    require(enter.attributes().contains("frame_name"), "node '{}' names no frame", enter.name());
    const std::string& name = enter.attributes().at("frame_name").text();
    const auto [entry, is_new] = known_.try_emplace({parent, name}, order_->frames.size());
    if (!is_new) return entry->second;
    const int depth = order_->frames[parent].depth + 1;
    if (depth > ImportOrder::max_loop_depth) {
      fail(Code::resource_exhausted, "loops are nested more than {} deep",
           ImportOrder::max_loop_depth);
    }
    order_->frames.push_back({name, parent, depth});
    return entry->second;
  }

  const SourceNodes* nodes_;
  ImportOrder* order_;
  std::map<std::pair<int, std::string_view>, int> known_;
};

}  // namespace

FlowRole flow_role(std::string_view op) {
  if (op.starts_with("Ref")) op.remove_prefix(3);
  if (op == "Switch" || op == "_SwitchN") return FlowRole::fork;
  if (op == "Merge") return FlowRole::merge;
  if (op == "Enter") return FlowRole::enter;
  if (op == "Exit") return FlowRole::exit;
  if (op == "NextIteration") return FlowRole::next_iteration;
  return op == "LoopCond" ? FlowRole::condition : FlowRole::none;
}

ImportOrder order_nodes(const SourceNodes& nodes, const std::vector<int>& needed, Edges sources) {
  for (const int node : needed) {
    const std::size_t back_edges = std::erase_if(sources[node], [&](int source) {
      return flow_role(nodes[source].op()) == FlowRole::next_iteration;
    });
    require(back_edges == 0 || flow_role(nodes[node].op()) == FlowRole::merge,
            "node '{}' reads a NextIteration, but is no Merge", nodes[node].name());
  }
  ImportOrder order{.steps = sort_topologically(nodes, needed, sources),
                    .frame_of = std::vector<int>(nodes.size())};
  FrameFinder finder(nodes, order);
  for (const int node : order.steps) finder.visit(node, sources[node]);
  if (order.frames.size() == 1) return order;

  const int ends = nodes.size();
  sources.resize(ends + order.frames.size());
  for (const int node : order.steps) sources[ends + order.frame_of[node]].push_back(node);
  for (int frame = 1; frame < std::ssize(order.frames); ++frame) {
    sources[ends + order.frames[frame].parent].push_back(ends + frame);
    for (const int exit : order.frames[frame].exits) sources[exit] = {ends + frame};
  }
  order.steps = sort_topologically(nodes, {ends}, sources);
  order.steps.pop_back();
  return order;
}

}  // namespace troupe
