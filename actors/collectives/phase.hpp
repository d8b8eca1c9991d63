#pragma once

#include <boost/container/small_vector.hpp>
#include <memory>
#include <vector>

#include "actors/collectives/algorithms/choreography.hpp"
#include "devices/core/device.hpp"
#include "devices/ops/math/formula.hpp"

namespace troupe {

/// Holds one rank's chunks, and makes the transfers of one choreography. A chunk that has been sent
/// is never written again, because a link may still be reading it.
class CollectivePhase {
 public:
  struct Array {
    /// This rank's input, if the choreography takes one.
    Tensor input;
    /// The dtype and the length of the whole array.
    DType dtype = DType::invalid;
    std::int64_t elements = 0;
    Formula merge = Formula::add;
    /// What the merged result is divided by.
    int divisor = 1;
  };

  /// `choreography` must outlive the phase.
  CollectivePhase(const Choreography& choreography, Array array, int rank, Device& host);

  const std::vector<ChunkTransfer>& transfers() const { return choreography_->transfers; }
  /// The next transfer, or null at the end.
  const ChunkTransfer* next() const {
    return position_ < transfers().size() ? &transfers()[position_] : nullptr;
  }
  /// Whether `chunk` has the type that the next transfer expects.
  bool fits(const Tensor& chunk) const;
  /// How many bytes the next transfer writes, or `finish` if there is none.
  std::size_t bytes_to_write() const;

  /// Makes the next transfer, a send, and returns its chunk.
  Tensor send();
  /// Makes the next transfer with the peer's chunk. It may reduce into that chunk, so the caller
  /// must be its only owner.
  void take(Tensor theirs);
  /// Makes the remaining transfers with another array.
  void replace_array(Array array);
  /// The output chunks, concatenated. The caller gives the result its shape.
  Tensor finish();

 private:
  std::int64_t start_of(int chunk) const { return array_.elements * chunk / choreography_->chunks; }
  std::int64_t length_of(ChunkRange range) const;
  Tensor current(int chunk) const;
  /// Whether the next transfer is the last to change a chunk of the result.
  bool completes_chunk() const;
  bool is_unchanged() const;
  /// Where an output chunk belongs in the result.
  Tensor output_slice(int chunk);

  const Choreography* choreography_;
  Array array_;
  int rank_;
  Device* host_;
  std::size_t position_ = 0;

  struct Chunk {
    /// Empty while the chunk still equals the input.
    Tensor value;
    int changes_left = 0;
  };
  boost::container::small_vector<Chunk, 1> chunks_;
  /// The memory of a result of several chunks. A single chunk is its own result.
  std::shared_ptr<Buffer> result_;
};

}  // namespace troupe
