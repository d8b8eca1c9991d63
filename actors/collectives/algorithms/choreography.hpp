#pragma once

#include <cstdint>
#include <span>
#include <vector>

// A choreography is the list of transfers that one rank makes in a collective. It is a pure
// function of the rank and the group's topology. docs/collectives.md gives the steps and bytes of
// each.
namespace troupe {

/// One transfer of one rank. The collective's array is cut into numbered chunks of about equal
/// length.
struct ChunkTransfer {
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
  /// The chunks that are this rank's input, and the chunks that are its result.
  ChunkRange input;
  ChunkRange output;
  std::vector<ChunkTransfer> transfers;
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

// `bytes` is the length of the whole array. If a group spans hosts, the all-reduces and the
// broadcast are hierarchical: only one rank of each host sends to other hosts.

/// Recursive doubling. Its transfers depend on the topology alone, and no rank finishes before all
/// have begun.
Choreography doubling_all_reduce(const Topology& topology);
Choreography ring_all_reduce(const Topology& topology, std::size_t bytes);
Choreography tree_broadcast(const Topology& topology, int root, std::size_t bytes);
Choreography ring_all_gather(const Topology& topology, std::size_t bytes);
Choreography ring_reduce_scatter(const Topology& topology, std::size_t bytes);
/// Sends chunk `slices[r]` to rank r, or chunk r if `slices` is empty, and replaces it by that
/// rank's.
Choreography pairwise_all_to_all(const Topology& topology, std::span<const int> slices);

}  // namespace troupe
