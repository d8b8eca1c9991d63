#include "actors/collectives/phase.hpp"

#include <algorithm>
#include <utility>

#include "devices/cpu/math/merge.hpp"

namespace troupe {
namespace {

/// The writable memory of a tensor that nobody else has seen yet.
std::byte* memory_of(const Tensor& tensor) {
  return static_cast<std::byte*>(const_cast<void*>(tensor.data()));
}

void copy(const Tensor& from, const Tensor& to) {
  std::copy_n(static_cast<const std::byte*>(from.data()), from.byte_size(), memory_of(to));
}

bool is_empty(const Tensor& tensor) {
  return tensor.dtype() == DType::invalid;
}

}  // namespace

CollectivePhase::CollectivePhase(const Choreography& choreography, Array array, int rank,
                                 Device& host)
    : choreography_(&choreography),
      array_(std::move(array)),
      rank_(rank),
      host_(&host),
      chunks_(choreography_->chunks) {
  if (choreography_->chunks > 1 && choreography_->input.count > 0) {
    array_.input = array_.input.reshaped({length_of(choreography_->input)});
  }
  for (const ChunkTransfer& transfer : transfers()) {
    if (transfer.kind != ChunkTransfer::Kind::send) ++chunks_[transfer.chunk].changes_left;
  }
}

std::int64_t CollectivePhase::length_of(ChunkRange range) const {
  return start_of(range.first + range.count) - start_of(range.first);
}

Tensor CollectivePhase::current(int chunk) const {
  if (!is_empty(chunks_[chunk].value)) return chunks_[chunk].value;
  if (choreography_->chunks == 1) return array_.input;
  return array_.input.rows(start_of(chunk) - start_of(choreography_->input.first),
                           length_of({chunk}));
}

bool CollectivePhase::fits(const Tensor& chunk) const {
  return chunk.dtype() == array_.dtype && chunk.shape().elements() == length_of({next()->chunk});
}

bool CollectivePhase::completes_chunk() const {
  return chunks_[next()->chunk].changes_left == 1 && choreography_->output.contains(next()->chunk);
}

bool CollectivePhase::is_unchanged() const {
  return choreography_->input == choreography_->output &&
         std::ranges::all_of(chunks_, is_empty, &Chunk::value);
}

std::size_t CollectivePhase::bytes_to_write() const {
  const ChunkRange output = choreography_->output;
  std::int64_t elements = 0;
  if (const ChunkTransfer* transfer = next()) {
    const bool writes_output = output.count > 1 && completes_chunk();
    if (transfer->kind == ChunkTransfer::Kind::reduce || writes_output)
      elements = length_of({transfer->chunk});
  } else if (output.count > 1 && !is_unchanged()) {
    for (int chunk = output.first; output.contains(chunk); ++chunk) {
      if (is_empty(chunks_[chunk].value)) elements += length_of({chunk});
    }
  }
  return elements * size_of(array_.dtype);
}

Tensor CollectivePhase::send() {
  return current(transfers()[position_++].chunk);
}

void CollectivePhase::take(Tensor theirs) {
  const bool is_final = completes_chunk();
  const bool writes_output = is_final && choreography_->output.count > 1;
  const ChunkTransfer& transfer = transfers()[position_++];
  Tensor changed = writes_output ? output_slice(transfer.chunk) : theirs;
  if (transfer.kind == ChunkTransfer::Kind::reduce) {
    Tensor ours = current(transfer.chunk);
    if (transfer.peer < rank_) std::swap(ours, theirs);
    cpu::merge(array_.merge, ours, theirs, is_final ? array_.divisor : 1, memory_of(changed));
  } else if (writes_output) {
    copy(theirs, changed);
  }
  chunks_[transfer.chunk].value = std::move(changed);
  --chunks_[transfer.chunk].changes_left;
}

void CollectivePhase::replace_array(Array array) {
  array_ = std::move(array);
  for (Chunk& chunk : chunks_) chunk.value = {};
}

Tensor CollectivePhase::output_slice(int chunk) {
  const std::size_t width = size_of(array_.dtype);
  if (!result_) result_ = host_->allocate(length_of(choreography_->output) * width);
  return Buffer::view(result_, {array_.dtype, {length_of({chunk})}},
                      (start_of(chunk) - start_of(choreography_->output.first)) * width);
}

Tensor CollectivePhase::finish() {
  const ChunkRange output = choreography_->output;
  if (output.count == 1) return current(output.first);
  if (is_unchanged()) return array_.input;
  for (int chunk = output.first; output.contains(chunk); ++chunk) {
    if (is_empty(chunks_[chunk].value)) copy(current(chunk), output_slice(chunk));
  }
  return Buffer::view(result_, {array_.dtype, {length_of(output)}});
}

}  // namespace troupe
