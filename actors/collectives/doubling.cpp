// Recursive doubling: in round k, places that differ in bit k swap their sums and merge them. Both
// merge the same operands in the same order, so all ranks end with the same bits.

#include <algorithm>
#include <bit>

#include "actors/collectives/circle.hpp"

namespace troupe {
namespace {

constexpr std::size_t always_doubled_bytes = std::size_t{64} << 10;
/// With less than this for each of its ranks, a ring spends its time on latency.
constexpr std::size_t min_ring_share_bytes = std::size_t{8} << 10;

void double_up(const Circle& circle, Moves& moves) {
  const auto add = [&](Move::Kind kind, int place) {
    moves.push_back({kind, circle.ranks[place], 0});
  };
  const int core = static_cast<int>(std::bit_floor(circle.ranks.size()));
  // The places beyond a power of two let a partner within it act for them.
  if (circle.place >= core) {
    add(Move::Kind::send, circle.place - core);
    return add(Move::Kind::receive, circle.place - core);
  }
  const bool has_guest = circle.place + core < circle.size();
  if (has_guest) add(Move::Kind::reduce, circle.place + core);
  for (int bit = 1; bit < core; bit *= 2) {
    add(Move::Kind::send, circle.place ^ bit);
    add(Move::Kind::reduce, circle.place ^ bit);
  }
  if (has_guest) add(Move::Kind::send, circle.place + core);
}

}  // namespace

bool suits_doubling(const Topology& topology, std::size_t bytes) {
  return bytes <= always_doubled_bytes ||
         bytes < min_ring_share_bytes * Levels(topology).leaders.size();
}

Choreography doubling_all_reduce(const Topology& topology) {
  const Levels levels(topology);
  Choreography doubling;
  reduce_up(levels.neighbours, 0, doubling.moves);
  if (levels.leaders.includes_us()) double_up(levels.leaders, doubling.moves);
  spread_down(levels.neighbours, 0, doubling.moves);
  return doubling;
}

}  // namespace troupe
