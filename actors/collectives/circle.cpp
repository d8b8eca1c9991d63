#include "actors/collectives/circle.hpp"

#include <algorithm>
#include <numeric>

namespace troupe {
namespace {

void seat(Circle& circle, int rank, int own_rank) {
  if (rank == own_rank) circle.place = circle.size();
  circle.ranks.push_back(rank);
}

}  // namespace

Circle Circle::everyone(const Topology& topology) {
  Circle circle{std::vector<int>(topology.size()), topology.rank};
  std::iota(circle.ranks.begin(), circle.ranks.end(), 0);
  return circle;
}

Levels::Levels(const Topology& topology, int first) {
  const bool is_one_host = std::ranges::count(topology.hosts, 0) == topology.size();
  const auto leader_of = [&](int rank) {
    if (is_one_host) return rank;
    return topology.hosts[rank] == topology.hosts[first] ? first : topology.hosts[rank];
  };
  const int own_leader = leader_of(topology.rank);
  seat(leaders, first, topology.rank);
  seat(neighbours, own_leader, topology.rank);
  for (int rank = 0; rank < topology.size(); ++rank) {
    if (leader_of(rank) == rank && rank != first) seat(leaders, rank, topology.rank);
    if (leader_of(rank) == own_leader && rank != own_leader) seat(neighbours, rank, topology.rank);
  }
}

int count_chunks(std::size_t bytes) {
  return static_cast<int>(
      std::max<std::size_t>(1, (bytes + max_chunk_bytes - 1) / max_chunk_bytes));
}

}  // namespace troupe
