#include "actors/collectives/algorithms/choreography.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <set>

#include "tests/support/check.hpp"

namespace troupe::test {
namespace {

using Plays = std::function<Choreography(const Topology&)>;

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

/// Plays all ranks' moves against each other, on one thread.
class Stage {
 public:
  Stage(int size, int ranks_per_host, const Plays& plays)
      : size_(size), ranks_per_host_(ranks_per_host), wires_(size * size) {
    Topology topology;
    for (int rank = 0; rank < size; ++rank) topology.hosts.push_back(host_of(rank));
    for (; topology.rank < size; ++topology.rank) {
      Rank& rank = ranks_.emplace_back(Rank{plays(topology)});
      rank.held.resize(rank.part.chunks);
      for (int i = rank.part.input.first; rank.part.input.contains(i); ++i) {
        rank.held[i] = {mix(topology.rank, i), mix(topology.rank, i)};
      }
    }
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (int rank = 0; rank < size; ++rank) has_moved = go_on(rank) || has_moved;
    }
    CHECK(std::ranges::all_of(ranks_,
                              [](const Rank& r) { return r.made == r.part.transfers.size(); }));
    CHECK(under_way_ == 0);
    CHECK(missing_ == 0);
  }

  /// Ranks are dealt out to the hosts in turn, so that neighbours by rank are not by host.
  int host_of(int rank) const { return rank % ((size_ + ranks_per_host_ - 1) / ranks_per_host_); }
  const Choreography& part(int rank) const { return ranks_[rank].part; }

  /// Every kept chunk must hold these terms, and be the same on all ranks if `is_shared`.
  void check_kept(const std::function<std::uint64_t(int rank, int chunk)>& sum,
                  bool is_shared) const {
    int wrong = 0;
    for (int rank = 0; rank < size_; ++rank) {
      const auto& [part, held, made] = ranks_[rank];
      for (int i = part.output.first; part.output.contains(i); ++i) {
        const bool differs = is_shared && held[i].history != ranks_[0].held[i].history;
        if (held[i].sum != sum(rank, i) || differs) ++wrong;
      }
    }
    CHECK(wrong == 0);
  }

  void check_sums(bool is_shared) const {
    std::vector<std::uint64_t> sums(part(0).chunks);
    for (int i = 0; i < std::ssize(sums); ++i) {
      for (int rank = 0; rank < size_; ++rank) sums[i] += mix(rank, i);
    }
    check_kept([&](int /*rank*/, int chunk) { return sums[chunk]; }, is_shared);
  }

  std::ptrdiff_t most_sends() const {
    std::ptrdiff_t most = 0;
    for (const Rank& rank : ranks_) {
      most = std::max(most, std::ranges::count(rank.part.transfers, ChunkTransfer::Kind::send,
                                               &ChunkTransfer::kind));
    }
    return most;
  }

  /// The ranks that talk to another host.
  std::set<int> envoys() const {
    std::set<int> found;
    for (int rank = 0; rank < size_; ++rank) {
      for (const ChunkTransfer& transfer : part(rank).transfers) {
        if (host_of(transfer.peer) != host_of(rank)) found.insert(rank);
      }
    }
    return found;
  }

 private:
  struct Rank {
    Choreography part;
    std::vector<Chunk> held;
    std::size_t made = 0;
  };

  struct Wire {
    std::vector<Chunk> sent;
    std::size_t taken = 0;
  };

  bool go_on(int index) {
    Rank& rank = ranks_[index];
    const std::size_t first = rank.made;
    for (; rank.made < rank.part.transfers.size(); ++rank.made) {
      const ChunkTransfer& transfer = rank.part.transfers[rank.made];
      Chunk& ours = rank.held[transfer.chunk];
      if (transfer.kind != ChunkTransfer::Kind::receive && ours.sum == 0) ++missing_;
      if (transfer.kind == ChunkTransfer::Kind::send) {
        wires_[(index * size_) + transfer.peer].sent.push_back(ours);
        ++under_way_;
        continue;
      }
      Wire& wire = wires_[(transfer.peer * size_) + index];
      if (wire.taken == wire.sent.size()) break;
      const Chunk theirs = wire.sent[wire.taken++];
      --under_way_;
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
  int under_way_ = 0;
  /// How often a rank has used a chunk that it did not have.
  int missing_ = 0;
};

void check_all_reduces(int size, int ranks_per_host, std::size_t bytes) {
  Stage(size, ranks_per_host, doubling_all_reduce).check_sums(true);
  Stage(size, ranks_per_host, [&](const Topology& topology) {
    return ring_all_reduce(topology, bytes);
  }).check_sums(true);
}

void check_broadcast(int size, int ranks_per_host, std::size_t bytes, int root) {
  const Stage tree(size, ranks_per_host,
                   [&](const Topology& topology) { return tree_broadcast(topology, root, bytes); });
  tree.check_kept([&](int /*rank*/, int chunk) { return mix(root, chunk); }, true);
  CHECK(tree.most_sends() <= (ranks_per_host == size ? 2 : 4) * tree.part(0).chunks);
}

void check_the_rest(int size, std::size_t bytes) {
  const Stage gather(size, size,
                     [&](const Topology& topology) { return ring_all_gather(topology, bytes); });
  const int per_block = gather.part(0).chunks / size;
  gather.check_kept([&](int /*rank*/, int chunk) { return mix(chunk / per_block, chunk); }, true);

  const Stage scatter(
      size, size, [&](const Topology& topology) { return ring_reduce_scatter(topology, bytes); });
  scatter.check_sums(false);
  CHECK(scatter.part(size - 1).output == ChunkRange{(size - 1) * per_block, per_block});

  Stage(size, size, [](const Topology& topology) {
    return pairwise_all_to_all(topology, {});
  }).check_kept([](int rank, int chunk) { return mix(chunk, rank); }, false);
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
    CHECK(Stage(size, size, doubling_all_reduce).most_sends() ==
          std::bit_width(static_cast<unsigned>(size - 1)));
  }
  const Stage ring(5, 5, [](const Topology& topology) { return ring_all_reduce(topology, large); });
  CHECK(ring.most_sends() == 2 * 4 * ring.part(0).chunks / 5);
  CHECK(large / ring.part(0).chunks <= max_chunk_bytes);
}

TEST_CASE("where a group spans hosts, one rank of each speaks for it") {
  const auto ring = [](const Topology& topology) { return ring_all_reduce(topology, large); };
  const auto tree = [](const Topology& topology) { return tree_broadcast(topology, 7, large); };
  CHECK(Stage(12, 4, doubling_all_reduce).envoys() == std::set{0, 1, 2});
  CHECK(Stage(12, 4, ring).envoys() == std::set{0, 1, 2});
  CHECK(Stage(12, 4, tree).envoys() == std::set{0, 7, 2});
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
