#include "actors/collectives/choreography.hpp"

#include <deque>
#include <map>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

/// A chunk as the list of the ranks whose terms it sums, in the order of their addition.
struct Chunk {
  int index;
  std::vector<int> terms;
};

/// Plays all ranks' moves against each other. Returns each rank's chunks.
std::vector<std::vector<Chunk>> play(const std::vector<Choreography>& ranks) {
  const int size = static_cast<int>(ranks.size());
  std::vector<std::vector<Chunk>> held(size);
  for (int rank = 0; rank < size; ++rank) {
    for (int i = 0; i < ranks[rank].chunks; ++i) held[rank].push_back({i, {rank}});
  }
  std::map<std::pair<int, int>, std::deque<Chunk>> wires;
  const auto make = [&](int rank, const Move& move) {
    Chunk& chunk = held[rank][move.chunk];
    if (move.kind == Move::Kind::send) {
      wires[{rank, move.peer}].push_back(chunk);
      return true;
    }
    std::deque<Chunk>& wire = wires[{move.peer, rank}];
    if (wire.empty()) return false;
    REQUIRE(wire.front().index == move.chunk);
    if (move.kind == Move::Kind::receive) chunk.terms.clear();
    chunk.terms.insert(chunk.terms.begin(), wire.front().terms.begin(), wire.front().terms.end());
    wire.pop_front();
    return true;
  };
  std::vector<std::size_t> made(size);
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    for (int rank = 0; rank < size; ++rank) {
      const auto& moves = ranks[rank].moves;
      for (; made[rank] < moves.size() && make(rank, moves[made[rank]]); ++made[rank]) {
        has_moved = true;
      }
    }
  }
  for (int rank = 0; rank < size; ++rank) CHECK(made[rank] == ranks[rank].moves.size());
  for (const auto& [ends, wire] : wires) CHECK(wire.empty());
  return held;
}

TEST_CASE("in the ring, every rank gets each term once, added in one order") {
  for (int size = 1; size <= 17; ++size) {
    std::vector<Choreography> ranks;
    std::vector<int> everyone;
    for (int rank = 0; rank < size; ++rank) {
      ranks.push_back(ring_all_reduce(rank, size));
      everyone.push_back(rank);
    }
    const auto held = play(ranks);
    for (const auto& chunks : held) {
      for (const auto& [index, terms] : chunks) {
        CHECK(std::ranges::is_permutation(terms, everyone));
        CHECK(terms == held[0][index].terms);
      }
    }
  }
}

}  // namespace
}  // namespace troupe::test
