#include "devices/common/buffer_pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "messages/core/memory_budget.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

constexpr std::size_t min_pooled_bytes = std::size_t{32} << 10;

/// Rounds up by at most a quarter, so that a growing tensor finds its old buffer for a while. Pages
/// that are never touched cost nothing.
std::size_t size_class(std::size_t bytes) {
  constexpr std::size_t max_step = std::size_t{8} << 20;
  const std::size_t step = std::min(std::bit_floor(bytes) / 4, max_step);
  return (bytes + step - 1) / step * step;
}

/// Uses mmap, so that the operating system gets the pages back when the pool drops the buffer.
/// malloc would keep them for many sizes.
class MappedBuffer final : public Buffer {
 public:
  static constexpr std::size_t min_bytes = std::size_t{1} << 20;

  explicit MappedBuffer(std::size_t bytes) : Buffer(map(bytes)), bytes_(bytes) {}
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;
  ~MappedBuffer() override { munmap(data(), bytes_); }

 private:
  static std::byte* map(std::size_t bytes) {
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) fail(Code::resource_exhausted, "cannot allocate {} bytes", bytes);
    return static_cast<std::byte*>(pages);
  }

  std::size_t bytes_;
};

}  // namespace

class BufferPool::PooledBuffer final : public Buffer {
 public:
  PooledBuffer(Block block, std::weak_ptr<BufferPool> pool, MemoryBudget::Charge charge)
      : Buffer(block.buffer->data()),
        block_(std::move(block)),
        pool_(std::move(pool)),
        charge_(std::move(charge)) {}
  PooledBuffer(const PooledBuffer&) = delete;
  PooledBuffer& operator=(const PooledBuffer&) = delete;

  ~PooledBuffer() override {
    if (const auto pool = pool_.lock()) pool->give_back(std::move(block_));
  }

 private:
  Block block_;
  std::weak_ptr<BufferPool> pool_;
  MemoryBudget::Charge charge_;
};

std::shared_ptr<Buffer> BufferPool::allocate(std::size_t bytes, bool is_short_lived) {
  if (bytes < min_pooled_bytes) return Buffer::allocate(bytes);
  MemoryBudget::Charge charge = MemoryBudget::charge(bytes);
  Block block = take(bytes, is_short_lived);
  if (!block.buffer) {
    // The memory budget is charged for this use, not for the block, which other sessions will
    // reuse.
    const MemoryBudget::Ptr no_budget;
    const MemoryBudget::Scope uncharged(no_budget);
    block.buffer = block.bytes < MappedBuffer::min_bytes
                       ? Buffer::allocate(block.bytes)
                       : std::make_shared<MappedBuffer>(block.bytes);
  }
  const std::scoped_lock lock(mutex_);
  used_bytes_ += block.bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  return std::make_shared<PooledBuffer>(std::move(block), weak_from_this(), std::move(charge));
}

bool BufferPool::is_sole_owner(const Tensor& tensor) {
  return dynamic_cast<const PooledBuffer*>(&Buffer::of(tensor)) != nullptr &&
         Buffer::has_holders(tensor, 1);
}

BufferPool::Block BufferPool::take(std::size_t bytes, bool is_short_lived) {
  const std::size_t wanted = size_class(bytes);
  const std::scoped_lock lock(mutex_);
  // Among blocks of equal size, the most recently used is the likeliest to be in the cache.
  auto best = idle_.rend();
  for (auto block = idle_.rbegin(); block != idle_.rend(); ++block) {
    if (block->bytes >= bytes && (best == idle_.rend() || block->bytes < best->bytes)) best = block;
    if (block->bytes == wanted) break;
  }
  const std::size_t peak = std::max(peak_used_bytes_, used_bytes_ + wanted);
  const std::size_t room = peak + std::min(peak, max_spare_bytes) - used_bytes_ - wanted;
  // A far larger buffer is used only if allocating a new one would evict others.
  const bool takes_any = is_short_lived && idle_bytes_ > room;
  if (best == idle_.rend() || (!takes_any && best->bytes / 2 > wanted)) {
    trim_to(room);
    return {nullptr, wanted};
  }
  Block block = std::move(*best);
  idle_.erase(std::next(best).base());
  idle_bytes_ -= block.bytes;
  return block;
}

void BufferPool::give_back(Block block) {
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= block.bytes;
  idle_bytes_ += block.bytes;
  idle_.push_back(std::move(block));
  trim_to(max_idle_bytes);
}

void BufferPool::trim_to(std::size_t bytes) {
  while (idle_bytes_ > bytes || idle_.size() > max_idle_buffers) {
    idle_bytes_ -= idle_.front().bytes;
    idle_.pop_front();
  }
}

}  // namespace troupe
