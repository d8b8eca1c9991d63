#pragma once

#include <set>

#include "messages/graph/graph.hpp"

// Decides which collectives of a plan may be in flight together, and how early they may start.
namespace troupe {

/// A set of collectives whose instance keys provably differ, whatever the plan's inputs are.
class DistinctKeys {
 public:
  static constexpr std::size_t capacity = 1024;

  /// Returns false if the collective's key might equal one in the set, or the set is full.
  bool add(const GraphNode& collective, const Graph& graph);

 private:
  Value base_;
  std::set<std::int64_t> offsets_;
  /// Set once the set holds a collective without a key, which can share it with no other.
  bool is_closed_ = false;
};

/// Whether all collectives ahead of `node` must have ended before it starts.
bool is_fence(const GraphNode& node);

/// Moves each all-reduce up to where its input is computed, so that communication overlaps with the
/// rest of the backward pass.
Graph hoist_collectives(Graph graph);

}  // namespace troupe
