#include "actors/collectives/choreography.hpp"

namespace troupe {

Choreography ring_all_reduce(int rank, int size) {
  const auto wrap = [size](int index) { return (index + size) % size; };
  const int right = wrap(rank + 1);
  const int left = wrap(rank - 1);
  Choreography ring{.chunks = size};

  // Reduce-scatter: chunk c sets out from rank c and gathers a term at each rank that it passes.
  for (int step = 0; step < size - 1; ++step) {
    ring.moves.push_back({Move::Kind::send, right, wrap(rank - step)});
    ring.moves.push_back({Move::Kind::reduce, left, wrap(rank - step - 1)});
  }
  // All-gather: each rank now has all of chunk rank + 1, which goes round once more.
  for (int step = 0; step < size - 1; ++step) {
    ring.moves.push_back({Move::Kind::send, right, wrap(rank + 1 - step)});
    ring.moves.push_back({Move::Kind::receive, left, wrap(rank - step)});
  }
  return ring;
}

}  // namespace troupe
