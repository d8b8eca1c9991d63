// A ring of n ranks cuts the array into n blocks, and each block into chunks. In one hop, every
// rank sends a chunk to its right and takes one from its left.
//
// In the first n - 1 hops, block b starts at index b + 1 and is reduced at each rank, ending at
// index b: a reduce-scatter. In n - 1 more, it is copied round: an all-gather. Each block is summed
// once, so all ranks end with the same bits.

#include "actors/collectives/algorithms/rank_list.hpp"

namespace troupe {
namespace {

/// One chunk travels while another is reduced.
constexpr int chunks_in_flight = 2;

int chunks_per_block(const RankList& list, std::size_t bytes) {
  const int chunks = count_chunks((bytes + list.size() - 1) / list.size());
  return chunks == 1 ? 1 : (chunks + chunks_in_flight - 1) / chunks_in_flight * chunks_in_flight;
}

/// Adds the hops [first, last), for each of a block's `chunks`.
void add_hops(const RankList& list, int chunks, int first, int last, ChunkTransfers& transfers) {
  const int right = list.ranks[list.index_after(1)];
  const int left = list.ranks[list.index_after(-1)];
  const int width = chunks == 1 ? 1 : chunks_in_flight;
  ChunkTransfers arrivals;
  std::size_t taken = 0;
  for (int wave = 0; wave < chunks; wave += width) {
    for (int hop = first; hop < last; ++hop) {
      const auto kind =
          hop < list.size() - 1 ? ChunkTransfer::Kind::reduce : ChunkTransfer::Kind::receive;
      for (int chunk = wave; chunk < wave + width; ++chunk) {
        if (arrivals.size() - taken == static_cast<std::size_t>(width)) {
          transfers.push_back(arrivals[taken++]);
        }
        transfers.push_back(
            {ChunkTransfer::Kind::send, right, (list.index_after(-hop - 1) * chunks) + chunk});
        arrivals.push_back({kind, left, (list.index_after(-hop - 2) * chunks) + chunk});
      }
    }
  }
  while (taken < arrivals.size()) transfers.push_back(arrivals[taken++]);
}

}  // namespace

Choreography ring_all_reduce(const Topology& topology, std::size_t bytes) {
  const Hierarchy hierarchy(topology);
  const RankList& list = hierarchy.leaders;
  const int chunks = chunks_per_block(list, bytes);
  const int all = chunks * list.size();
  Choreography ring{all, {0, all}, {0, all}};
  for (int chunk = 0; chunk < all; ++chunk) reduce_up(hierarchy.local_ranks, chunk, ring.transfers);
  if (list.contains_self()) add_hops(list, chunks, 0, 2 * (list.size() - 1), ring.transfers);
  for (int chunk = 0; chunk < all; ++chunk)
    broadcast_down(hierarchy.local_ranks, chunk, ring.transfers);
  return ring;
}

Choreography ring_reduce_scatter(const Topology& topology, std::size_t bytes) {
  const RankList list = RankList::all_ranks(topology);
  const int chunks = chunks_per_block(list, bytes);
  const int all = chunks * list.size();
  Choreography ring{all, {0, all}, {list.index * chunks, chunks}};
  add_hops(list, chunks, 0, list.size() - 1, ring.transfers);
  return ring;
}

Choreography ring_all_gather(const Topology& topology, std::size_t bytes) {
  const RankList list = RankList::all_ranks(topology);
  const int chunks = chunks_per_block(list, bytes);
  const int all = chunks * list.size();
  Choreography ring{all, {list.index * chunks, chunks}, {0, all}};
  add_hops(list, chunks, list.size() - 1, 2 * (list.size() - 1), ring.transfers);
  return ring;
}

}  // namespace troupe
