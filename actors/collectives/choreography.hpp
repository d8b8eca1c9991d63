#pragma once

#include <cstdint>
#include <vector>

namespace troupe {

/// One step of one rank in a collective. Each rank holds its tensor as numbered chunks.
struct Move {
  enum class Kind : std::uint8_t {
    /// Sends the chunk to the peer, without waiting.
    send,
    /// Replaces the chunk by the next one from the peer.
    receive,
    /// Merges the next chunk from the peer into the chunk.
    reduce,
  };

  Kind kind;
  int peer;
  int chunk;
};

/// All that one rank does in a collective.
struct Choreography {
  int chunks = 1;
  std::vector<Move> moves;
};

/// The ring all-reduce: 2 (size - 1) steps, in which each rank sends twice its tensor at most.
/// Each chunk is summed in one place and then copied, so all ranks end with the same bits.
Choreography ring_all_reduce(int rank, int size);

}  // namespace troupe
