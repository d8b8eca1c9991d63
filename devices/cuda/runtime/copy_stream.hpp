#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "devices/cuda/runtime/event.hpp"

namespace troupe::cuda {

/// A stream for copies between the host and a GPU, so that they overlap with kernels. The bytes
/// pass through a ring of pinned staging buffers, because a copy of pageable memory would block in
/// the driver. Any thread may use it while the GPU is current.
class CopyStream {
 public:
  CopyStream();

  cudaStream_t stream() const { return stream_.get(); }

  /// Returns once the bytes are staged. Later work on `reader` waits for them to arrive.
  void upload(std::byte* to, const std::byte* from, std::size_t bytes, cudaStream_t reader);
  void download(std::byte* to, const std::byte* from, std::size_t bytes);

  /// Leaks the pinned memory, because freeing it would wait for all work on the GPU.
  void abandon();

 private:
  static constexpr std::size_t buffer_count = 8;
  static constexpr std::size_t buffer_bytes = std::size_t{512} << 10;

  /// The staging buffer for this chunk, once its previous copy has finished.
  std::byte* await_buffer(std::size_t chunk) const;
  void copy(std::size_t chunk, void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);

  OwnedStream stream_ = make_stream();
  UniqueHandle<void*> memory_{nullptr, nullptr};
  std::mutex mutex_;
  /// For each staging buffer, an event after the last copy that uses it.
  std::array<Event, buffer_count> copied_;
  std::size_t chunks_uploaded_ = 0;
};

}  // namespace troupe::cuda
