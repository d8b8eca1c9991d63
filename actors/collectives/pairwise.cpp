// Every rank sends straight to every other, each starting with the next, so that none is crowded.

#include "actors/collectives/circle.hpp"

namespace troupe {

Choreography pairwise_all_to_all(const Topology& topology, std::span<const int> slices) {
  const Circle circle = Circle::everyone(topology);
  Choreography pairwise{circle.size(), {0, circle.size()}, {0, circle.size()}};
  const auto add = [&](Move::Kind kind, int peer) {
    pairwise.moves.push_back({kind, peer, slices.empty() ? peer : slices[peer]});
  };
  for (int step = 1; step < circle.size(); ++step) add(Move::Kind::send, circle.ahead(step));
  for (int step = 1; step < circle.size(); ++step) add(Move::Kind::receive, circle.ahead(-step));
  return pairwise;
}

}  // namespace troupe
