#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "devices/cuda/runtime/event.hpp"

namespace troupe::cuda {

/// A stream for copies between the host and a card, so that they run beside its kernels. The bytes
/// pass through a ring of pinned stages, because a copy of pageable memory would block in the
/// driver. Any thread may use it while the card is current.
class CopyLane {
 public:
  CopyLane();

  cudaStream_t stream() const { return stream_.get(); }

  /// Returns once the bytes are staged. The work that `reader` gets afterwards waits for them.
  void upload(std::byte* to, const std::byte* from, std::size_t bytes, cudaStream_t reader);
  void download(std::byte* to, const std::byte* from, std::size_t bytes);

  /// Leaves its pinned memory to the process's end. Freeing that waits for all the card's work.
  void abandon();

 private:
  static constexpr std::size_t stages = 8;
  static constexpr std::size_t stage_bytes = std::size_t{512} << 10;

  /// The stage for the piece of this number, once its last copy is done.
  std::byte* await_stage(std::size_t piece) const;
  void copy(std::size_t piece, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);

  OwnedStream stream_ = make_stream();
  Unique<void*> memory_{nullptr, nullptr};
  std::mutex mutex_;
  /// For each stage, after the last copy that uses it.
  std::array<Event, stages> copied_;
  std::size_t pieces_uploaded_ = 0;
};

}  // namespace troupe::cuda
