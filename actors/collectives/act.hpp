#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <vector>

#include "actors/collectives/choreography.hpp"
#include "devices/core/device.hpp"
#include "devices/ops/math/formula.hpp"

namespace troupe {

/// One rank's chunks, as it goes through one choreography. A chunk that has been sent is never
/// written again, because a link may still be reading it.
class Act {
 public:
  struct Array {
    /// This rank's input, if the choreography takes one.
    Tensor given;
    /// Of the whole array.
    DType dtype = DType::invalid;
    std::int64_t elements = 0;
    Formula merge = Formula::add;
    /// What the merged result is divided by.
    int divisor = 1;
  };

  /// It borrows the choreography.
  Act(const Choreography& choreography, Array array, int rank, Device& host);

  const std::vector<Move>& moves() const { return choreography_->moves; }
  /// Null at the end.
  const Move* next() const { return position_ < moves().size() ? &moves()[position_] : nullptr; }
  /// Whether `chunk` is as long as the next move needs it.
  bool fits(const Tensor& chunk) const;
  /// How many bytes the next move writes, or else `finish`.
  std::size_t work() const;

  /// Makes the next move, a send, and returns its chunk.
  Tensor send();
  /// Makes the next move with the peer's chunk. It may merge into that, so nobody else may have it.
  void take(Tensor theirs);
  /// Makes the rest of its moves with another array.
  void replace_array(Array array);
  /// The kept chunks, end to end. Its shape is open.
  Tensor finish();

 private:
  std::int64_t start_of(int chunk) const { return array_.elements * chunk / choreography_->chunks; }
  std::int64_t length_of(ChunkRange range) const;
  Tensor current(int chunk) const;
  /// Whether the next move is the last to change a chunk of the result.
  bool completes_chunk() const;
  bool is_unchanged() const;
  /// Where a kept chunk belongs in the result.
  Tensor place_of(int chunk);

  const Choreography* choreography_;
  Array array_;
  int rank_;
  Device* host_;
  std::size_t position_ = 0;

  struct Chunk {
    /// Empty while it is the given one.
    Tensor value;
    int changes_left = 0;
  };
  boost::container::small_vector<Chunk, 1> chunks_;
  /// For a result of several chunks. One chunk is its own result.
  std::shared_ptr<Buffer> result_;
};

}  // namespace troupe
