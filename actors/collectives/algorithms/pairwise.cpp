// Every rank sends directly to every other. Each starts with its successor, which spreads the load.

#include "actors/collectives/algorithms/rank_list.hpp"

namespace troupe {

Choreography pairwise_all_to_all(const Topology& topology, std::span<const int> slices) {
  const RankList list = RankList::all_ranks(topology);
  Choreography pairwise{list.size(), {0, list.size()}, {0, list.size()}};
  const auto add = [&](ChunkTransfer::Kind kind, int peer) {
    pairwise.transfers.push_back({kind, peer, slices.empty() ? peer : slices[peer]});
  };
  for (int step = 1; step < list.size(); ++step)
    add(ChunkTransfer::Kind::send, list.index_after(step));
  for (int step = 1; step < list.size(); ++step)
    add(ChunkTransfer::Kind::receive, list.index_after(-step));
  return pairwise;
}

}  // namespace troupe
