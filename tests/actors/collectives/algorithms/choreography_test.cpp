#include "actors/collectives/algorithms/choreography.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <set>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using Algorithm = std::function<Choreography(const Topology&)>;

constexpr std::size_t small = 1;
/// Six chunks for each of 17 ranks.
constexpr std::size_t large = 17 * 5 * max_chunk_bytes;

std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  const std::uint64_t x = ((a + 1) * 0x9e3779b97f4a7c15) ^ ((b + 1) * 0xc2b2ae3d27d4eb4f);
  return (x ^ (x >> 29U)) * 0xbf58476d1ce4e5b9;
}

/// What stands for a chunk's numbers. Zero is a chunk that its rank does not have.
struct Chunk {
  /// Tells which terms it holds, and how often.
  std::uint64_t sum = 0;
  /// Tells in which order they were merged.
  std::uint64_t history = 0;
};

/// Runs all ranks' transfers against each other, on one thread.
class SymbolicRun {
 public:
  SymbolicRun(int size, int ranks_per_host, const Algorithm& algorithm)
      : size_(size), ranks_per_host_(ranks_per_host), wires_(size * size) {
    Topology topology;
    for (int rank = 0; rank < size; ++rank) topology.hosts.push_back(host_of(rank));
    for (; topology.rank < size; ++topology.rank) {
      Rank& rank = ranks_.emplace_back(Rank{algorithm(topology)});
      rank.held.resize(rank.choreography.chunks);
      for (int i = rank.choreography.input.first; rank.choreography.input.contains(i); ++i) {
        rank.held[i] = {mix(topology.rank, i), mix(topology.rank, i)};
      }
    }
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (int rank = 0; rank < size; ++rank) has_moved = advance(rank) || has_moved;
    }
    CHECK(std::ranges::all_of(
        ranks_, [](const Rank& r) { return r.made == r.choreography.transfers.size(); }));
    CHECK(in_flight_ == 0);
    CHECK(missing_ == 0);
  }

  /// Ranks are dealt out to the hosts in turn, so that neighbours by rank are not by host.
  int host_of(int rank) const { return rank % ((size_ + ranks_per_host_ - 1) / ranks_per_host_); }
  const Choreography& choreography(int rank) const { return ranks_[rank].choreography; }

  /// Every output chunk must hold these terms, and be the same on all ranks if `is_shared`.
  void check_outputs(const std::function<std::uint64_t(int rank, int chunk)>& sum,
                     bool is_shared) const {
    int wrong = 0;
    for (int rank = 0; rank < size_; ++rank) {
      const auto& [choreography, held, made] = ranks_[rank];
      for (int i = choreography.output.first; choreography.output.contains(i); ++i) {
        const bool differs = is_shared && held[i].history != ranks_[0].held[i].history;
        if (held[i].sum != sum(rank, i) || differs) ++wrong;
      }
    }
    CHECK(wrong == 0);
  }

  void check_sums(bool is_shared) const {
    std::vector<std::uint64_t> sums(choreography(0).chunks);
    for (int i = 0; i < std::ssize(sums); ++i) {
      for (int rank = 0; rank < size_; ++rank) sums[i] += mix(rank, i);
    }
    check_outputs([&](int /*rank*/, int chunk) { return sums[chunk]; }, is_shared);
  }

  std::ptrdiff_t most_sends() const {
    std::ptrdiff_t most = 0;
    for (const Rank& rank : ranks_) {
      most = std::max(most, std::ranges::count(rank.choreography.transfers,
                                               ChunkTransfer::Kind::send, &ChunkTransfer::kind));
    }
    return most;
  }

  /// The ranks that talk to another host.
  std::set<int> cross_host_ranks() const {
    std::set<int> found;
    for (int rank = 0; rank < size_; ++rank) {
      for (const ChunkTransfer& transfer : choreography(rank).transfers) {
        if (host_of(transfer.peer) != host_of(rank)) found.insert(rank);
      }
    }
    return found;
  }

 private:
  struct Rank {
    Choreography choreography;
    std::vector<Chunk> held;
    std::size_t made = 0;
  };

  struct Wire {
    std::vector<Chunk> sent;
    std::size_t taken = 0;
  };

  bool advance(int index) {
    Rank& rank = ranks_[index];
    const std::size_t first = rank.made;
    for (; rank.made < rank.choreography.transfers.size(); ++rank.made) {
      const ChunkTransfer& transfer = rank.choreography.transfers[rank.made];
      Chunk& ours = rank.held[transfer.chunk];
      if (transfer.kind != ChunkTransfer::Kind::receive && ours.sum == 0) ++missing_;
      if (transfer.kind == ChunkTransfer::Kind::send) {
        wires_[(index * size_) + transfer.peer].sent.push_back(ours);
        ++in_flight_;
        continue;
      }
      Wire& wire = wires_[(transfer.peer * size_) + index];
      if (wire.taken == wire.sent.size()) break;
      const Chunk theirs = wire.sent[wire.taken++];
      --in_flight_;
      const std::uint64_t history = transfer.peer < index ? mix(theirs.history, ours.history)
                                                          : mix(ours.history, theirs.history);
      ours = transfer.kind == ChunkTransfer::Kind::receive ? theirs
                                                           : Chunk{ours.sum + theirs.sum, history};
    }
    return rank.made > first;
  }

  int size_;
  int ranks_per_host_;
  std::vector<Rank> ranks_;
  std::vector<Wire> wires_;
  int in_flight_ = 0;
  /// How often a rank has used a chunk that it did not have.
  int missing_ = 0;
};

void check_all_reduces(int size, int ranks_per_host, std::size_t bytes) {
  SymbolicRun(size, ranks_per_host, doubling_all_reduce).check_sums(true);
  SymbolicRun(size, ranks_per_host, [&](const Topology& topology) {
    return ring_all_reduce(topology, bytes);
  }).check_sums(true);
}

void check_broadcast(int size, int ranks_per_host, std::size_t bytes, int root) {
  const SymbolicRun tree(size, ranks_per_host, [&](const Topology& topology) {
    return tree_broadcast(topology, root, bytes);
  });
  tree.check_outputs([&](int /*rank*/, int chunk) { return mix(root, chunk); }, true);
  CHECK(tree.most_sends() <= (ranks_per_host == size ? 2 : 4) * tree.choreography(0).chunks);
}

void check_the_rest(int size, std::size_t bytes) {
  const SymbolicRun gather(
      size, size, [&](const Topology& topology) { return ring_all_gather(topology, bytes); });
  const int per_block = gather.choreography(0).chunks / size;
  gather.check_outputs([&](int /*rank*/, int chunk) { return mix(chunk / per_block, chunk); },
                       true);

  const SymbolicRun scatter(
      size, size, [&](const Topology& topology) { return ring_reduce_scatter(topology, bytes); });
  scatter.check_sums(false);
  CHECK(scatter.choreography(size - 1).output == ChunkRange{(size - 1) * per_block, per_block});

  SymbolicRun(size, size, [](const Topology& topology) {
    return pairwise_all_to_all(topology, {});
  }).check_outputs([](int rank, int chunk) { return mix(chunk, rank); }, false);
}

TEST_CASE("with 1 to 17 ranks, each choreography ends with every term once, in one order") {
  for (int size = 1; size <= 17; ++size) {
    for (const std::size_t bytes : {small, large}) {
      INFO(size, " ranks, ", bytes, " bytes");
      for (const int ranks_per_host : {size, 1, 2, 5}) {
        INFO(ranks_per_host, " to a host");
        check_all_reduces(size, ranks_per_host, bytes);
        for (const int root : {0, size / 2, size - 1}) {
          check_broadcast(size, ranks_per_host, bytes, root);
        }
      }
      check_the_rest(size, bytes);
    }
  }
}

TEST_CASE("with 1,024 ranks, each choreography ends with every term once, in one order") {
  for (const int ranks_per_host : {1024, 8}) {
    check_all_reduces(1024, ranks_per_host, small);
    check_broadcast(1024, ranks_per_host, large, 1000);
  }
  check_the_rest(1024, small);
}

TEST_CASE("doubling takes log n steps, and a ring sends less than twice its bytes") {
  for (const int size : {2, 3, 8, 17, 1024}) {
    CHECK(SymbolicRun(size, size, doubling_all_reduce).most_sends() ==
          std::bit_width(static_cast<unsigned>(size - 1)));
  }
  const SymbolicRun ring(5, 5,
                         [](const Topology& topology) { return ring_all_reduce(topology, large); });
  CHECK(ring.most_sends() == 2 * 4 * ring.choreography(0).chunks / 5);
  CHECK(large / ring.choreography(0).chunks <= max_chunk_bytes);
}

TEST_CASE("where a group spans hosts, one rank of each sends between them") {
  const auto ring = [](const Topology& topology) { return ring_all_reduce(topology, large); };
  const auto tree = [](const Topology& topology) { return tree_broadcast(topology, 7, large); };
  CHECK(SymbolicRun(12, 4, doubling_all_reduce).cross_host_ranks() == std::set{0, 1, 2});
  CHECK(SymbolicRun(12, 4, ring).cross_host_ranks() == std::set{0, 1, 2});
  CHECK(SymbolicRun(12, 4, tree).cross_host_ranks() == std::set{0, 7, 2});
}

TEST_CASE("small all-reduces double, and large ones go round a ring") {
  const auto spread = [](int size) {
    Topology topology{0, std::vector<int>(size)};
    std::iota(topology.hosts.begin(), topology.hosts.end(), 0);
    return topology;
  };
  CHECK(suits_doubling(spread(2), 1 << 10));
  CHECK_FALSE(suits_doubling(spread(2), 1 << 20));
  CHECK(suits_doubling(spread(1024), 1 << 20));
  CHECK_FALSE(suits_doubling(spread(1024), 1 << 26));
}

}  // namespace
}  // namespace troupe::test
