#include "devices/cuda/runtime/memory_pool.hpp"

#include <algorithm>
#include <limits>

#include "messages/support/fail.hpp"

namespace troupe::cuda {
namespace {

constexpr std::size_t max_small_bytes = std::size_t{1} << 20;
constexpr std::size_t max_cached_bytes = std::size_t{32} << 20;
constexpr std::size_t granule = 512;

/// What a block takes of the driver's pool.
std::size_t footprint(std::size_t bytes) {
  return std::max((bytes + granule - 1) / granule * granule, granule);
}

}  // namespace

MemoryPool::MemoryPool(int gpu, cudaStream_t home, std::size_t limit)
    : gpu_(gpu), home_(home), limit_(limit > 0 ? limit : std::numeric_limits<std::size_t>::max()) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = gpu;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
  pool_ = {pool, cudaMemPoolDestroy};
  // By default the pool gives its memory back whenever the process synchronises.
  std::uint64_t threshold = limit_;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "set up its pool");
  // It would also make an upload wait for kernels, in order to reuse their memory.
  int may_stall = 0;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolReuseAllowInternalDependencies, &may_stall),
        "set up its pool");
}

MemoryPool::~MemoryPool() {
  release_cached();
}

void* MemoryPool::allocate(std::size_t bytes, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  if (const auto cached = cached_.find(bytes);
      stream == home_ && cached != cached_.end() && !cached->second.empty()) {
    void* memory = cached->second.back();
    cached->second.pop_back();
    cached_bytes_ -= footprint(bytes);
    return memory;
  }
  if (footprint(bytes) > limit_ - used_bytes_) return nullptr;
  const DeviceGuard current(gpu_);
  void* memory = nullptr;
  const cudaError_t result =
      cudaMallocFromPoolAsync(&memory, std::max<std::size_t>(bytes, 1), pool_.get(), stream);
  if (result == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(result, "allocate memory");
  used_bytes_ += footprint(bytes);
  return memory;
}

void MemoryPool::free(void* memory, std::size_t bytes, cudaStream_t stream) {
  std::unique_lock lock(mutex_);
  if (stream != home_ || bytes > max_small_bytes) {
    cudaFreeAsync(memory, home_);
    used_bytes_ -= footprint(bytes);
    return;
  }
  cached_[bytes].push_back(memory);
  cached_bytes_ += footprint(bytes);
  if (cached_bytes_ <= max_cached_bytes) return;
  lock.unlock();
  release_cached();
}

void MemoryPool::release_cached() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [bytes, blocks] : cached_) {
    for (void* memory : blocks) cudaFreeAsync(memory, home_);
  }
  cached_.clear();
  used_bytes_ -= cached_bytes_;
  cached_bytes_ = 0;
}

std::size_t MemoryPool::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  return limit_ - (used_bytes_ - cached_bytes_);
}

std::size_t MemoryPool::bytes_in_use() const {
  return limit_ - spare_bytes();
}

void MemoryPool::throw_out_of_memory(std::size_t bytes) const {
  const std::size_t spare = spare_bytes();
  fail(Code::resource_exhausted, "GPU:{} cannot allocate {} bytes beside the {} in use: {}", gpu_,
       bytes, limit_ - spare,
       footprint(bytes) > spare ? fmt::format("its limit is {}", limit_) : "the GPU is full");
}

}  // namespace troupe::cuda
