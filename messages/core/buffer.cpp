#include "messages/core/buffer.hpp"

#include <new>
#include <utility>

#include "messages/core/memory_budget.hpp"
#include "messages/support/fail.hpp"

namespace troupe {
namespace {

std::byte* aligned(void* block) {
  return static_cast<std::byte*>(block) +
         (-reinterpret_cast<std::uintptr_t>(block) % Buffer::alignment);
}

// Most eager results fit this buffer, and then take one allocation instead of two.
class SmallBuffer final : public Buffer {
 public:
  static constexpr std::size_t capacity = 256;

  SmallBuffer() : Buffer(aligned(&block_)) {}

 private:
  std::array<std::byte, capacity + alignment> block_;
};

// Aligning by hand keeps small tensors on malloc's fast path, which aligned_alloc leaves.
class HostBuffer final : public Buffer {
 public:
  HostBuffer(void* block, MemoryBudget::Charge charge)
      : Buffer(aligned(block)), block_(block), charge_(std::move(charge)) {}
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() override { ::operator delete(block_); }

 private:
  void* block_;
  MemoryBudget::Charge charge_;
};

}  // namespace

std::string to_string(const TensorType& type) {
  return to_string(type.dtype) + to_string(type.shape);
}

std::shared_ptr<Buffer> Buffer::allocate(std::size_t bytes) {
  if (bytes <= SmallBuffer::capacity) return std::make_shared<SmallBuffer>();
  MemoryBudget::Charge charge = MemoryBudget::charge(bytes);
  void* block = ::operator new(bytes + alignment, std::nothrow);
  if (block == nullptr) fail(Code::resource_exhausted, "cannot allocate {} bytes", bytes);
  return std::make_shared<HostBuffer>(block, std::move(charge));
}

Tensor Buffer::view(std::shared_ptr<Buffer> buffer, const TensorType& type, std::size_t offset) {
  Tensor tensor;
  tensor.dtype_ = type.dtype;
  tensor.shape_ = type.shape;
  tensor.data_ = buffer->data() + offset;
  tensor.buffer_ = std::move(buffer);
  return tensor;
}

}  // namespace troupe
