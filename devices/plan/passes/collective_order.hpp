#pragma once

#include <set>

#include "messages/graph.hpp"

// Which collectives of a plan may be under way together, and how early they may start.
namespace troupe {

/// The instance keys of collectives that are known to differ, whatever the plan's inputs.
class DistinctKeys {
 public:
  static constexpr std::size_t capacity = 1024;

  /// False if the collective's key may be among them, or they are too many.
  bool add(const GraphNode& collective, const Graph& graph);

 private:
  Value base_;
  std::set<std::int64_t> offsets_;
  /// It holds a collective without a key, and so takes no other.
  bool is_closed_ = false;
};

/// Whether all collectives ahead of `node` must have ended before it starts.
bool is_fence(const GraphNode& node);

/// Moves each all-reduce up to where its input is computed, so that a backward pass goes on while
/// its first gradients travel.
Graph hoist_collectives(Graph graph);

}  // namespace troupe
