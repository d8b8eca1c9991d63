// A ring of n ranks cuts the array into n blocks, and each block into chunks. In one hop, every
// rank sends a chunk to its right and takes one from its left.
//
// In the first n - 1 hops, block b sets out from place b + 1 and gathers a term at each rank,
// ending at place b: a reduce-scatter. In n - 1 more, it is copied round: an all-gather. Each block
// is summed in one place, so all ranks end with the same bits.

#include "actors/collectives/circle.hpp"

namespace troupe {
namespace {

/// So many chunks are under way, so that one travels while another is merged.
constexpr int lanes = 2;

int chunks_per_block(const Circle& circle, std::size_t bytes) {
  const int chunks = count_chunks((bytes + circle.size() - 1) / circle.size());
  return chunks == 1 ? 1 : (chunks + lanes - 1) / lanes * lanes;
}

/// Makes the hops from `first` up to, but without, `last`, with each of a block's `chunks`.
void go_round(const Circle& circle, int chunks, int first, int last, Moves& moves) {
  const int right = circle.ranks[circle.ahead(1)];
  const int left = circle.ranks[circle.ahead(-1)];
  const int width = chunks == 1 ? 1 : lanes;
  Moves arrivals;
  std::size_t taken = 0;
  for (int wave = 0; wave < chunks; wave += width) {
    for (int hop = first; hop < last; ++hop) {
      const auto kind = hop < circle.size() - 1 ? Move::Kind::reduce : Move::Kind::receive;
      for (int chunk = wave; chunk < wave + width; ++chunk) {
        if (arrivals.size() - taken == static_cast<std::size_t>(width)) {
          moves.push_back(arrivals[taken++]);
        }
        moves.push_back({Move::Kind::send, right, (circle.ahead(-hop - 1) * chunks) + chunk});
        arrivals.push_back({kind, left, (circle.ahead(-hop - 2) * chunks) + chunk});
      }
    }
  }
  while (taken < arrivals.size()) moves.push_back(arrivals[taken++]);
}

}  // namespace

Choreography ring_all_reduce(const Topology& topology, std::size_t bytes) {
  const Levels levels(topology);
  const Circle& circle = levels.leaders;
  const int chunks = chunks_per_block(circle, bytes);
  const int all = chunks * circle.size();
  Choreography ring{all, {0, all}, {0, all}};
  for (int chunk = 0; chunk < all; ++chunk) reduce_up(levels.neighbours, chunk, ring.moves);
  if (circle.includes_us()) go_round(circle, chunks, 0, 2 * (circle.size() - 1), ring.moves);
  for (int chunk = 0; chunk < all; ++chunk) spread_down(levels.neighbours, chunk, ring.moves);
  return ring;
}

Choreography ring_reduce_scatter(const Topology& topology, std::size_t bytes) {
  const Circle circle = Circle::everyone(topology);
  const int chunks = chunks_per_block(circle, bytes);
  const int all = chunks * circle.size();
  Choreography ring{all, {0, all}, {circle.place * chunks, chunks}};
  go_round(circle, chunks, 0, circle.size() - 1, ring.moves);
  return ring;
}

Choreography ring_all_gather(const Topology& topology, std::size_t bytes) {
  const Circle circle = Circle::everyone(topology);
  const int chunks = chunks_per_block(circle, bytes);
  const int all = chunks * circle.size();
  Choreography ring{all, {circle.place * chunks, chunks}, {0, all}};
  go_round(circle, chunks, circle.size() - 1, 2 * (circle.size() - 1), ring.moves);
  return ring;
}

}  // namespace troupe
