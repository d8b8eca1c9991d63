#pragma once

#include <mutex>
#include <unordered_map>
#include <vector>

#include "devices/cuda/runtime/cuda_api.hpp"

namespace troupe::cuda {

/// A card's memory, which is taken as it is needed and freed in the order of one stream, its home.
/// Any thread may use it.
class MemoryPool {
 public:
  /// A limit of 0 is none.
  MemoryPool(int card, cudaStream_t home, std::size_t limit);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// Memory that `stream` may use from now on. Null if the limit or the card has no room.
  void* allocate(std::size_t bytes, cudaStream_t stream);
  /// Once home has done the work that it has now. The other two are as they were for `allocate`.
  void free(void* memory, std::size_t bytes, cudaStream_t stream);
  /// Gives the small blocks that it keeps back to the driver's pool.
  void drop_kept();

  std::size_t spare_bytes() const;
  std::size_t bytes_in_use() const;
  [[noreturn]] void refuse(std::size_t bytes) const;

 private:
  int card_;
  cudaStream_t home_;
  std::size_t limit_;
  Unique<cudaMemPool_t> pool_{nullptr, nullptr};

  mutable std::mutex mutex_;
  /// Small blocks, by size. The driver's allocation and release would cost a small op as much as
  /// its launch.
  std::unordered_map<std::size_t, std::vector<void*>> kept_;
  std::size_t kept_bytes_ = 0;
  /// With those that are kept.
  std::size_t used_bytes_ = 0;
};

}  // namespace troupe::cuda
