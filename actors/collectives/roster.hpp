#pragma once

#include <vector>

#include "actors/collectives/choreography.hpp"
#include "messages/seat.hpp"

namespace troupe {

/// Who is in one epoch of a group, as one of them sees it.
struct Roster {
  /// Seats with one address for their host count as being on one host.
  Roster(int rank, std::vector<Seat> seats_by_rank);

  int rank() const { return topology.rank; }
  int size() const { return topology.size(); }
  const std::string& name_of(int rank) const { return seats[rank].name; }

  std::vector<Seat> seats;
  Topology topology;
  /// What every collective of all members begins with.
  Choreography roll_call;
};

}  // namespace troupe
