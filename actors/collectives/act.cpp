#include "actors/collectives/act.hpp"

#include <algorithm>
#include <utility>

#include "devices/cpu/math/merge.hpp"

namespace troupe {
namespace {

/// Of a tensor that nobody else has seen yet.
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

Act::Act(const Choreography& choreography, Array array, int rank, Device& host)
    : choreography_(&choreography),
      array_(std::move(array)),
      rank_(rank),
      host_(&host),
      chunks_(choreography_->chunks) {
  if (choreography_->chunks > 1 && choreography_->given.count > 0) {
    array_.given = array_.given.reshaped({length_of(choreography_->given)});
  }
  for (const Move& move : moves()) {
    if (move.kind != Move::Kind::send) ++chunks_[move.chunk].changes_left;
  }
}

std::int64_t Act::length_of(ChunkRange range) const {
  return start_of(range.first + range.count) - start_of(range.first);
}

Tensor Act::current(int chunk) const {
  if (!is_empty(chunks_[chunk].value)) return chunks_[chunk].value;
  if (choreography_->chunks == 1) return array_.given;
  return array_.given.rows(start_of(chunk) - start_of(choreography_->given.first),
                           length_of({chunk}));
}

bool Act::fits(const Tensor& chunk) const {
  return chunk.dtype() == array_.dtype && chunk.shape().elements() == length_of({next()->chunk});
}

bool Act::completes_chunk() const {
  return chunks_[next()->chunk].changes_left == 1 && choreography_->kept.contains(next()->chunk);
}

bool Act::is_unchanged() const {
  return choreography_->given == choreography_->kept &&
         std::ranges::all_of(chunks_, is_empty, &Chunk::value);
}

std::size_t Act::work() const {
  const ChunkRange kept = choreography_->kept;
  std::int64_t elements = 0;
  if (const Move* move = next()) {
    const bool is_placed = kept.count > 1 && completes_chunk();
    if (move->kind == Move::Kind::reduce || is_placed) elements = length_of({move->chunk});
  } else if (kept.count > 1 && !is_unchanged()) {
    for (int chunk = kept.first; kept.contains(chunk); ++chunk) {
      if (is_empty(chunks_[chunk].value)) elements += length_of({chunk});
    }
  }
  return elements * size_of(array_.dtype);
}

Tensor Act::send() {
  return current(moves()[position_++].chunk);
}

void Act::take(Tensor theirs) {
  const bool is_final = completes_chunk();
  const bool is_placed = is_final && choreography_->kept.count > 1;
  const Move& move = moves()[position_++];
  Tensor changed = is_placed ? place_of(move.chunk) : theirs;
  if (move.kind == Move::Kind::reduce) {
    Tensor ours = current(move.chunk);
    if (move.peer < rank_) std::swap(ours, theirs);
    cpu::merge(array_.merge, ours, theirs, is_final ? array_.divisor : 1, memory_of(changed));
  } else if (is_placed) {
    copy(theirs, changed);
  }
  chunks_[move.chunk].value = std::move(changed);
  --chunks_[move.chunk].changes_left;
}

void Act::replace_array(Array array) {
  array_ = std::move(array);
  for (Chunk& chunk : chunks_) chunk.value = {};
}

Tensor Act::place_of(int chunk) {
  const std::size_t width = size_of(array_.dtype);
  if (!result_) result_ = host_->allocate(length_of(choreography_->kept) * width);
  return Buffer::view(result_, {array_.dtype, {length_of({chunk})}},
                      (start_of(chunk) - start_of(choreography_->kept.first)) * width);
}

Tensor Act::finish() {
  const ChunkRange kept = choreography_->kept;
  if (kept.count == 1) return current(kept.first);
  if (is_unchanged()) return array_.given;
  for (int chunk = kept.first; kept.contains(chunk); ++chunk) {
    if (is_empty(chunks_[chunk].value)) copy(current(chunk), place_of(chunk));
  }
  return Buffer::view(result_, {array_.dtype, {length_of(kept)}});
}

}  // namespace troupe
