#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "devices/cuda/runtime/cuda_api.hpp"

namespace troupe::cuda {

/// A stream-ordered allocator for one GPU. It grows on demand, and frees in the order of the `home`
/// stream. It is thread-safe.
class MemoryPool {
 public:
  /// A `limit` of 0 means no limit.
  MemoryPool(int gpu, cudaStream_t home, std::size_t limit);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// Allocates memory that `stream` may use from now on. Returns null if the limit or the GPU has
  /// no room.
  void* allocate(std::size_t bytes, cudaStream_t stream);
  /// Frees after the work that is now on the home stream. `bytes` and `stream` must be those given
  /// to `allocate`.
  void free(void* memory, std::size_t bytes, cudaStream_t stream);
  /// Returns the cached small blocks to the driver's pool.
  void release_cached();

  std::size_t spare_bytes() const;
  std::size_t bytes_in_use() const;
  [[noreturn]] void throw_out_of_memory(std::size_t bytes) const;

 private:
  int gpu_;
  cudaStream_t home_;
  std::size_t limit_;
  UniqueHandle<cudaMemPool_t> pool_{nullptr, nullptr};

  mutable std::mutex mutex_;
  /// Cached small blocks, by size. The driver's allocation and release would cost a small op as
  /// much as its launch.
  std::unordered_map<std::size_t, std::vector<void*>> cached_;
  std::size_t cached_bytes_ = 0;
  /// Includes the cached blocks.
  std::size_t used_bytes_ = 0;
};

}  // namespace troupe::cuda
