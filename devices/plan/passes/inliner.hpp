#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "messages/graph/graph.hpp"

namespace troupe {

/// Functions by name, and the inlining of calls to them.
class Inliner {
 public:
  static constexpr std::size_t max_depth = 100;
  /// Over all inlining, which can double a graph at each level.
  static constexpr std::size_t max_nodes = 4'000'000;

  /// `body` is called when the function is first needed.
  void add(const std::string& name, std::function<Graph()> body);

  /// Replaces each call, at any depth, by the nodes of the function that it calls.
  Graph inline_calls(const Graph& graph);
  /// Lets later inlining make `max_nodes` again.
  void reset_node_count() { spliced_nodes_ = 0; }

 private:
  struct Entry {
    std::function<Graph()> body;
    std::optional<Graph> inlined;
  };

  /// The name of the function that `node` calls, if it is a call.
  std::optional<std::string> callee_of(const GraphNode& node) const;
  const Graph& inlined(const std::string& name);
  /// Calls `make` with `name` on the stack of calls.
  Graph nested(const std::string& name, const std::function<Graph()>& make);
  /// Replaces the names of the functions among a node's attributes by their graphs.
  void inline_bodies(GraphNode& node);
  std::vector<Value> count_and_splice(const Graph& callee, const std::vector<Value>& arguments,
                                      Graph& target);

  std::map<std::string, Entry> entries_;
  std::vector<std::string> call_stack_;
  std::size_t spliced_nodes_ = 0;
};

}  // namespace troupe
