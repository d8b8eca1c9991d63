// A binary tree: the children of place p are 2p + 1 and 2p + 2. Chunks follow each other through
// it, so all its levels work at once.

#include "actors/collectives/circle.hpp"

namespace troupe {
namespace {

void with_parent(const Circle& circle, Move::Kind kind, int chunk, Moves& moves) {
  if (circle.place > 0) moves.push_back({kind, circle.ranks[(circle.place - 1) / 2], chunk});
}

void with_children(const Circle& circle, Move::Kind kind, int chunk, Moves& moves) {
  if (!circle.includes_us()) return;
  for (const int child : {(2 * circle.place) + 1, (2 * circle.place) + 2}) {
    if (child < circle.size()) moves.push_back({kind, circle.ranks[child], chunk});
  }
}

}  // namespace

void reduce_up(const Circle& circle, int chunk, Moves& moves) {
  with_children(circle, Move::Kind::reduce, chunk, moves);
  with_parent(circle, Move::Kind::send, chunk, moves);
}

void spread_down(const Circle& circle, int chunk, Moves& moves) {
  with_parent(circle, Move::Kind::receive, chunk, moves);
  with_children(circle, Move::Kind::send, chunk, moves);
}

Choreography tree_broadcast(const Topology& topology, int root, std::size_t bytes) {
  const Levels levels(topology, root);
  const int chunks = count_chunks(bytes);
  Choreography tree{chunks, {0, topology.rank == root ? chunks : 0}, {0, chunks}};
  for (int chunk = 0; chunk < chunks; ++chunk) {
    spread_down(levels.leaders, chunk, tree.moves);
    spread_down(levels.neighbours, chunk, tree.moves);
  }
  return tree;
}

}  // namespace troupe
