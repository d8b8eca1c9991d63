#pragma once

#include <cstddef>
#include <memory>

#include "troupe/tensor.hpp"

namespace troupe {

inline TensorType type_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape()};
}

/// The memory behind tensors. Whoever allocates one writes it, and only then shares it.
class Buffer {
 public:
  static constexpr std::size_t alignment = 64;

  /// Rounds a size up, so that what follows it in one buffer stays aligned.
  static constexpr std::size_t aligned_size(std::size_t bytes) {
    return (bytes + alignment - 1) / alignment * alignment;
  }

  explicit Buffer(std::byte* data) : data_(data) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  /// Uninitialised host memory.
  static std::shared_ptr<Buffer> allocate(std::size_t bytes);
  /// A tensor over `buffer`, from `offset` bytes on.
  static Tensor view(std::shared_ptr<Buffer> buffer, const TensorType& type,
                     std::size_t offset = 0);
  static const Buffer& of(const Tensor& tensor) { return *tensor.buffer_; }
  static const std::shared_ptr<Buffer>& shared(const Tensor& tensor) { return tensor.buffer_; }

  /// Whether `tensor` and its copies are the buffer's only `holders`. If so, what other threads did
  /// with it has happened before.
  static bool has_holders(const Tensor& tensor, long holders) {
    if (tensor.buffer_.use_count() != holders) return false;
    // Reading the count gives no memory ordering, but changing it does.
    return std::shared_ptr<Buffer>(tensor.buffer_) != nullptr;
  }

  std::byte* data() const { return data_; }

  /// Charges the thread's MemoryBudget for the text of the strings here, whose length is only known
  /// once they are written. A text is charged only once.
  virtual void charge_strings() {}

  /// Returns `tensor`, which views this buffer, in host memory. Accelerators override it.
  virtual Tensor to_host(const Tensor& tensor) const { return tensor; }

 private:
  std::byte* data_;
};

/// `tensor` itself if it is in host memory, or else a copy that is.
inline Tensor to_host(const Tensor& tensor) {
  return Buffer::of(tensor).to_host(tensor);
}

}  // namespace troupe
