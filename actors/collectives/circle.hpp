#pragma once

#include "actors/collectives/choreography.hpp"

namespace troupe {

using Moves = std::vector<Move>;

/// Some ranks in an order, and the place among them of the rank whose moves are being written.
struct Circle {
  std::vector<int> ranks;
  /// -1 if it is not among them.
  int place = -1;

  static Circle everyone(const Topology& topology);

  int size() const { return static_cast<int>(ranks.size()); }
  bool includes_us() const { return place >= 0; }
  /// The place that is `steps` further round.
  int ahead(int steps) const { return (((place + steps) % size()) + size()) % size(); }
};

/// A group in two levels. Within a single host, every rank is a leader.
struct Levels {
  /// `first` leads its host, and comes first among the leaders.
  explicit Levels(const Topology& topology, int first = 0);

  /// One rank of each host.
  Circle leaders;
  /// Our own host's, with the leader first.
  Circle neighbours;
};

/// Merges the chunk of all ranks into the first one's, up a binary tree.
void reduce_up(const Circle& circle, int chunk, Moves& moves);
/// Copies the first one's chunk to all others, down the same tree.
void spread_down(const Circle& circle, int chunk, Moves& moves);

/// The fewest chunks that hold `bytes`, which is at least one.
int count_chunks(std::size_t bytes);

}  // namespace troupe
