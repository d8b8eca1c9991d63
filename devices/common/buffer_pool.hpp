#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "messages/core/buffer.hpp"

namespace troupe {

/// Keeps large buffers for reuse. malloc would return them to the operating system, and each
/// execution would then page-fault its arena in again.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr std::size_t max_idle_bytes = std::size_t{1} << 30;
  static constexpr std::size_t max_idle_buffers = 1024;

  /// How far the idle and used buffers together may exceed the peak that was ever in use.
  static constexpr std::size_t max_spare_bytes = std::size_t{12} << 20;

  /// If `is_short_lived`, the pool may hand out a far larger buffer than was asked for.
  std::shared_ptr<Buffer> allocate(std::size_t bytes, bool is_short_lived = false);
  /// Whether `tensor` is the only owner of a pooled buffer.
  static bool is_sole_owner(const Tensor& tensor);

 private:
  class PooledBuffer;

  struct Block {
    std::shared_ptr<Buffer> buffer;
    std::size_t bytes;
  };

  /// Returns a block without a buffer if none fits, after making room for a new one.
  Block take(std::size_t bytes, bool is_short_lived);
  void give_back(Block block);
  void trim_to(std::size_t bytes);

  std::mutex mutex_;
  /// The least recently used buffer is first.
  std::deque<Block> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t peak_used_bytes_ = 0;
  std::size_t used_bytes_ = 0;
};

}  // namespace troupe
