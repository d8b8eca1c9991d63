#include "runtime/c_api/session/session_state.hpp"

#include <algorithm>

#include "devices/ops/random/random_stream.hpp"
#include "devices/ops/schema/registry.hpp"
#include "devices/plan/passes/rewriter.hpp"

namespace troupe::c_api {

SessionState::SessionState(InitialState initial) : init_errors_(std::move(initial.errors)) {
  for (auto& [name, value] : initial.values) {
    variables_[name] = {VariableStorage::constant_until_written(std::move(value)), true};
  }
}

std::shared_ptr<BoundFunction> SessionState::bind(std::string name, Graph graph,
                                                  const Placement& placement) {
  init_errors_.require_none_in(graph);
  std::map<RandomNode, int> seen;
  attach_streams(graph, seen);
  const auto placed = std::make_shared<PlacedFunction>(std::move(name), graph, placement);
  placed->variables.require_none_returned();
  return std::make_shared<BoundFunction>(placed, [&](const std::string& variable) {
    auto& [storage, has_been_constant] = variables_[variable];
    // Weights that the program has initialised or restored itself are folded and packed too. Only
    // once, so that one which goes on changing them does not compile again and again.
    if (!has_been_constant && !std::ranges::binary_search(placed->variables.writes, variable)) {
      has_been_constant = storage->make_constant_until_written();
    }
    return storage;
  });
}

void SessionState::attach_streams(Graph& graph, std::map<RandomNode, int>& seen) {
  for (GraphNode& node : graph.nodes) {
    edit_bodies(node, [&](Graph& body) { attach_streams(body, seen); });
    RandomStream::attach(node);
    const Attribute* stream = node.attributes.find(RandomStream::attribute);
    if (stream == nullptr) continue;
    const RandomNode key{node.name, node.attributes.get<std::int64_t>("seed", 0),
                         node.attributes.get<std::int64_t>("seed2", 0)};
    node.attributes.set(RandomStream::attribute,
                        streams_.try_emplace({key, seen[key]++}, *stream).first->second);
  }
}

}  // namespace troupe::c_api
