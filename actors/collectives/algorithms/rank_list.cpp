#include "actors/collectives/algorithms/rank_list.hpp"

#include <algorithm>
#include <numeric>

namespace troupe {
namespace {

void append_rank(RankList& list, int rank, int own_rank) {
  if (rank == own_rank) list.index = list.size();
  list.ranks.push_back(rank);
}

}  // namespace

RankList RankList::all_ranks(const Topology& topology) {
  RankList list{std::vector<int>(topology.size()), topology.rank};
  std::iota(list.ranks.begin(), list.ranks.end(), 0);
  return list;
}

Hierarchy::Hierarchy(const Topology& topology, int first) {
  const bool is_one_host = std::ranges::count(topology.hosts, 0) == topology.size();
  const auto leader_of = [&](int rank) {
    if (is_one_host) return rank;
    return topology.hosts[rank] == topology.hosts[first] ? first : topology.hosts[rank];
  };
  const int own_leader = leader_of(topology.rank);
  append_rank(leaders, first, topology.rank);
  append_rank(local_ranks, own_leader, topology.rank);
  for (int rank = 0; rank < topology.size(); ++rank) {
    if (leader_of(rank) == rank && rank != first) append_rank(leaders, rank, topology.rank);
    if (leader_of(rank) == own_leader && rank != own_leader)
      append_rank(local_ranks, rank, topology.rank);
  }
}

int count_chunks(std::size_t bytes) {
  return static_cast<int>(
      std::max<std::size_t>(1, (bytes + max_chunk_bytes - 1) / max_chunk_bytes));
}

}  // namespace troupe
