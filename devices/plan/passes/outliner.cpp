#include "devices/plan/passes/outliner.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

namespace troupe {

void Outliner::join(int node) {
  group_of_[node] = groups_;
  open_.push_back(node);
}

void Outliner::close() {
  if (open_.empty()) return;
  order_.push_back(std::exchange(open_, {}));
  ++groups_;
}

std::vector<std::vector<Value>> Outliner::find_exports() const {
  std::vector<std::vector<Value>> exports(groups_);
  const auto read = [&](Value value, int reading_group) {
    const int group = group_of_[value.node];
    if (group != ungrouped && group != reading_group) exports[group].push_back(value);
  };
  for (int i = 0; i < std::ssize(graph_->nodes); ++i) {
    for (const Value input : graph_->nodes[i].inputs) read(input, group_of_[i]);
  }
  for (const Value result : graph_->results) read(result, ungrouped);
  for (std::vector<Value>& values : exports) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  return exports;
}

Outliner::Body Outliner::extract(const std::vector<int>& members, const std::vector<Value>& exports,
                                 bool copies_constants) const {
  Body body;
  std::unordered_map<int, int> positions;
  std::map<Value, Value> imports;
  const auto translate = [&](Value value) -> Value {
    if (const auto member = positions.find(value.node); member != positions.end()) {
      return {member->second, value.output};
    }
    const auto [entry, is_new] = imports.try_emplace(value);
    if (!is_new) return entry->second;
    const GraphNode& source = graph_->nodes[value.node];
    if (copies_constants && source.op == "Const") return entry->second = body.graph.add(source);
    body.arguments.push_back(value);
    return entry->second = body.graph.add_parameter(source.name);
  };
  for (const int member : members) {
    GraphNode node = graph_->nodes[member];
    std::ranges::transform(node.inputs, node.inputs.begin(), translate);
    positions[member] = body.graph.add(std::move(node)).node;
  }
  for (const Value value : exports) body.graph.results.push_back(translate(value));
  return body;
}

Graph Outliner::outline(bool copies_constants, Wrap wrap) {
  close();
  const std::vector<std::vector<Value>> exports = find_exports();
  Graph outlined{.parameters = graph_->parameters};
  std::vector<int> positions(graph_->nodes.size());
  const auto translate = [&](Value value) -> Value {
    if (group_of_[value.node] == ungrouped) return {positions[value.node], value.output};
    const std::vector<Value>& values = exports[group_of_[value.node]];
    return {positions[value.node],
            static_cast<int>(std::ranges::lower_bound(values, value) - values.begin())};
  };
  for (const std::vector<int>& members : order_) {
    GraphNode node;
    if (const int group = group_of_[members[0]]; group == ungrouped) {
      node = graph_->nodes[members[0]];
    } else {
      Body body = extract(members, exports[group], copies_constants);
      node = wrap(members[0], body.graph, body.arguments);
    }
    std::ranges::transform(node.inputs, node.inputs.begin(), translate);
    const int position = outlined.add(std::move(node)).node;
    for (const int member : members) positions[member] = position;
  }
  std::ranges::transform(graph_->results, std::back_inserter(outlined.results), translate);
  return outlined;
}

}  // namespace troupe
