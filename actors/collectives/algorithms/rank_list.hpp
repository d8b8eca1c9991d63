#pragma once

#include "actors/collectives/algorithms/choreography.hpp"

namespace troupe {

using ChunkTransfers = std::vector<ChunkTransfer>;

/// An ordered subset of a group's ranks, and this rank's index in it.
struct RankList {
  std::vector<int> ranks;
  /// -1 if this rank is not in the list.
  int index = -1;

  static RankList all_ranks(const Topology& topology);

  int size() const { return static_cast<int>(ranks.size()); }
  bool contains_self() const { return index >= 0; }
  /// The index `steps` further on, taking the list as a ring.
  int index_after(int steps) const { return (((index + steps) % size()) + size()) % size(); }
};

/// A group in two levels. Within a single host, every rank is a leader.
struct Hierarchy {
  /// `first` leads its host, and comes first among the leaders.
  explicit Hierarchy(const Topology& topology, int first = 0);

  /// One rank of each host.
  RankList leaders;
  /// The ranks of this rank's host, with the leader first.
  RankList local_ranks;
};

/// Reduces the chunk of all ranks into the first rank's, up a binary tree.
void reduce_up(const RankList& list, int chunk, ChunkTransfers& transfers);
/// Copies the first rank's chunk to all others, down the same tree.
void broadcast_down(const RankList& list, int chunk, ChunkTransfers& transfers);

/// The fewest chunks that hold `bytes`, which is at least one.
int count_chunks(std::size_t bytes);

}  // namespace troupe
