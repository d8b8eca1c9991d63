// A binary tree: the children of index p are 2p + 1 and 2p + 2. Chunks are pipelined through it, so
// all its levels work at once.

#include "actors/collectives/algorithms/rank_list.hpp"

namespace troupe {
namespace {

void with_parent(const RankList& list, ChunkTransfer::Kind kind, int chunk,
                 ChunkTransfers& transfers) {
  if (list.index > 0) transfers.push_back({kind, list.ranks[(list.index - 1) / 2], chunk});
}

void with_children(const RankList& list, ChunkTransfer::Kind kind, int chunk,
                   ChunkTransfers& transfers) {
  if (!list.contains_self()) return;
  for (const int child : {(2 * list.index) + 1, (2 * list.index) + 2}) {
    if (child < list.size()) transfers.push_back({kind, list.ranks[child], chunk});
  }
}

}  // namespace

void reduce_up(const RankList& list, int chunk, ChunkTransfers& transfers) {
  with_children(list, ChunkTransfer::Kind::reduce, chunk, transfers);
  with_parent(list, ChunkTransfer::Kind::send, chunk, transfers);
}

void broadcast_down(const RankList& list, int chunk, ChunkTransfers& transfers) {
  with_parent(list, ChunkTransfer::Kind::receive, chunk, transfers);
  with_children(list, ChunkTransfer::Kind::send, chunk, transfers);
}

Choreography tree_broadcast(const Topology& topology, int root, std::size_t bytes) {
  const Hierarchy hierarchy(topology, root);
  const int chunks = count_chunks(bytes);
  Choreography tree{chunks, {0, topology.rank == root ? chunks : 0}, {0, chunks}};
  for (int chunk = 0; chunk < chunks; ++chunk) {
    broadcast_down(hierarchy.leaders, chunk, tree.transfers);
    broadcast_down(hierarchy.local_ranks, chunk, tree.transfers);
  }
  return tree;
}

}  // namespace troupe
