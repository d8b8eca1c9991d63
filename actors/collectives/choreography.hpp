#pragma once

#include <cstdint>
#include <span>
#include <vector>

// A choreography is a pure function from a rank's place in its group to all that this rank does in
// a collective. docs/collectives.md gives the steps and bytes of each.
namespace troupe {

/// One step of one rank. The collective's array is cut into numbered chunks of about equal length.
struct Move {
  enum class Kind : std::uint8_t {
    /// Sends the chunk to the peer, without waiting.
    send,
    /// Replaces the chunk by the next one from the peer.
    receive,
    /// Merges the next chunk from the peer with the chunk. The lower rank's is the left operand.
    reduce,
  };

  Kind kind;
  int peer;
  int chunk;
};

struct ChunkRange {
  int first = 0;
  int count = 1;

  bool contains(int chunk) const { return chunk >= first && chunk < first + count; }
  friend bool operator==(const ChunkRange&, const ChunkRange&) = default;
};

struct Choreography {
  int chunks = 1;
  /// Those that are this rank's input, and those that are its result.
  ChunkRange given;
  ChunkRange kept;
  std::vector<Move> moves;
};

struct Topology {
  int rank = 0;
  /// For each rank, the lowest rank on its host.
  std::vector<int> hosts;

  int size() const { return static_cast<int>(hosts.size()); }
};

/// The most that a chunk holds, so that it is merged while it is still in the cache.
inline constexpr std::size_t max_chunk_bytes = std::size_t{256} << 10;

/// Whether so few bytes are best all-reduced by doubling, and not in a ring.
bool suits_doubling(const Topology& topology, std::size_t bytes);

// In all of these, `bytes` is the length of the whole array. Where a group spans hosts, the first
// three send between hosts only from one rank of each.

/// Its moves depend on the topology alone, and no rank ends before all have begun.
Choreography doubling_all_reduce(const Topology& topology);
Choreography ring_all_reduce(const Topology& topology, std::size_t bytes);
Choreography tree_broadcast(const Topology& topology, int root, std::size_t bytes);
Choreography ring_all_gather(const Topology& topology, std::size_t bytes);
Choreography ring_reduce_scatter(const Topology& topology, std::size_t bytes);
/// Rank r is sent chunk `slices[r]`, or chunk r if there are none, and its own takes that place.
Choreography pairwise_all_to_all(const Topology& topology, std::span<const int> slices);

}  // namespace troupe
