#include "devices/cpu/buffer_pool.hpp"

#include <algorithm>
#include <utility>

#include "messages/memory_budget.hpp"

namespace troupe::cpu {
namespace {

constexpr std::size_t min_pooled_bytes = std::size_t{32} << 10;

}  // namespace

class BufferPool::Loan final : public Buffer {
 public:
  Loan(Block block, std::weak_ptr<BufferPool> pool, MemoryBudget::Charge charge)
      : Buffer(block.buffer->data()),
        block_(std::move(block)),
        pool_(std::move(pool)),
        charge_(std::move(charge)) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  ~Loan() override {
    if (const auto pool = pool_.lock()) pool->give_back(std::move(block_));
  }

 private:
  Block block_;
  std::weak_ptr<BufferPool> pool_;
  MemoryBudget::Charge charge_;
};

std::shared_ptr<Buffer> BufferPool::allocate(std::size_t bytes) {
  if (bytes < min_pooled_bytes) return Buffer::allocate(bytes);
  MemoryBudget::Charge charge = MemoryBudget::charge(bytes);
  Block block = take(bytes);
  if (!block.buffer) {
    // The loan is charged, and not the block, which other sessions will borrow too.
    const MemoryBudget::Ptr nobody;
    const MemoryBudget::Scope uncharged(nobody);
    block.buffer = Buffer::allocate(bytes);
  }
  const std::scoped_lock lock(mutex_);
  loaned_bytes_ += bytes;
  peak_loaned_bytes_ = std::max(peak_loaned_bytes_, loaned_bytes_);
  return std::make_shared<Loan>(std::move(block), weak_from_this(), std::move(charge));
}

BufferPool::Block BufferPool::take(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(idle_.rbegin(), idle_.rend(), bytes, &Block::bytes);
  if (found == idle_.rend()) return {nullptr, bytes};
  Block block = std::move(*found);
  idle_.erase(std::next(found).base());
  idle_bytes_ -= bytes;
  return block;
}

void BufferPool::give_back(Block block) {
  const std::scoped_lock lock(mutex_);
  loaned_bytes_ -= block.bytes;
  idle_bytes_ += block.bytes;
  idle_.push_back(std::move(block));
  // Changing shapes would otherwise fill the pool with sizes that never come again.
  const std::size_t limit = std::min(max_idle_bytes, 2 * peak_loaned_bytes_);
  while (idle_bytes_ > limit || idle_.size() > max_idle_buffers) {
    idle_bytes_ -= idle_.front().bytes;
    idle_.pop_front();
  }
}

}  // namespace troupe::cpu
