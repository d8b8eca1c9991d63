#pragma once

#include <atomic>
#include <mutex>

#include "messages/graph/graph.hpp"

namespace troupe {

/// The position of one node of a stateful random op in its sequence of numbers. All plans that are
/// made from the node share it, whatever their shapes. It is a buffer so that an attribute can hold
/// it.
class RandomStream final : public Buffer, public std::enable_shared_from_this<RandomStream> {
 public:
  /// What a candidate sampler that learns has counted in its calls so far.
  struct Learned {
    std::mutex mutex;
    /// Null before the first call.
    std::shared_ptr<Buffer> counts;
  };

  /// The attribute that holds a node's stream.
  static constexpr const char* attribute = "Stream";

  /// Seeded by "seed" and "seed2", or at random if both are 0.
  explicit RandomStream(const Attributes& attributes);

  /// Gives `node` a new stream, if its op draws from one and it has none.
  static void attach(GraphNode& node);
  /// Returns the stream that was attached, or else a new one.
  static std::shared_ptr<const RandomStream> of(const Attributes& attributes);

  const std::array<std::uint64_t, 2>& seeds() const { return seeds_; }
  /// Reserves blocks of 128 bits, and returns the position of the first.
  std::uint64_t reserve(std::uint64_t blocks) const { return position_.fetch_add(blocks); }
  Learned& learned() const { return learned_; }

 private:
  std::array<std::uint64_t, 2> seeds_;
  mutable std::atomic<std::uint64_t> position_ = 0;
  mutable Learned learned_;
};

}  // namespace troupe
