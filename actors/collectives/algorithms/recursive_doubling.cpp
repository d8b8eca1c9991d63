// Recursive doubling: in round k, ranks whose indices differ in bit k swap their sums and add them.
// Both add the same operands in the same order, so all ranks end with the same bits.

#include <algorithm>
#include <bit>

#include "actors/collectives/algorithms/rank_list.hpp"

namespace troupe {
namespace {

constexpr std::size_t always_doubled_bytes = std::size_t{64} << 10;
/// With less than this for each of its ranks, a ring spends its time on latency.
constexpr std::size_t min_ring_share_bytes = std::size_t{8} << 10;

void exchange_and_reduce(const RankList& list, ChunkTransfers& transfers) {
  const auto add = [&](ChunkTransfer::Kind kind, int index) {
    transfers.push_back({kind, list.ranks[index], 0});
  };
  const int power_of_two = static_cast<int>(std::bit_floor(list.ranks.size()));
  // Each rank beyond the power of two has a partner within it, which acts for both.
  if (list.index >= power_of_two) {
    add(ChunkTransfer::Kind::send, list.index - power_of_two);
    return add(ChunkTransfer::Kind::receive, list.index - power_of_two);
  }
  const bool has_extra_rank = list.index + power_of_two < list.size();
  if (has_extra_rank) add(ChunkTransfer::Kind::reduce, list.index + power_of_two);
  for (int bit = 1; bit < power_of_two; bit *= 2) {
    add(ChunkTransfer::Kind::send, list.index ^ bit);
    add(ChunkTransfer::Kind::reduce, list.index ^ bit);
  }
  if (has_extra_rank) add(ChunkTransfer::Kind::send, list.index + power_of_two);
}

}  // namespace

bool suits_doubling(const Topology& topology, std::size_t bytes) {
  return bytes <= always_doubled_bytes ||
         bytes < min_ring_share_bytes * Hierarchy(topology).leaders.size();
}

Choreography doubling_all_reduce(const Topology& topology) {
  const Hierarchy hierarchy(topology);
  Choreography doubling;
  reduce_up(hierarchy.local_ranks, 0, doubling.transfers);
  if (hierarchy.leaders.contains_self()) exchange_and_reduce(hierarchy.leaders, doubling.transfers);
  broadcast_down(hierarchy.local_ranks, 0, doubling.transfers);
  return doubling;
}

}  // namespace troupe
