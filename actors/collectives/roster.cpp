#include "actors/collectives/roster.hpp"

#include <map>

#include "messages/fail.hpp"

namespace troupe {

Roster::Roster(int rank, std::vector<Seat> seats_by_rank)
    : seats(std::move(seats_by_rank)), topology{rank} {
  require(rank >= 0 && rank < std::ssize(seats), "rank {} is outside a group of {}", rank,
          seats.size());
  std::map<std::string_view, int> first_on_host;
  for (const Seat& seat : seats) {
    topology.hosts.push_back(first_on_host.try_emplace(seat.links.host, size()).first->second);
  }
  roll_call = doubling_all_reduce(topology);
}

}  // namespace troupe
