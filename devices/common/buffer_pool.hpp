#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "messages/buffer.hpp"

namespace troupe {

/// Keeps large buffers for the next run that they fit. malloc would hand them back to
/// the kernel, and each run would fault its arena in again.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr std::size_t max_idle_bytes = std::size_t{1} << 30;
  static constexpr std::size_t max_idle_buffers = 1024;

  /// How far its idle and lent buffers together may exceed the most that was ever lent.
  static constexpr std::size_t max_spare_bytes = std::size_t{12} << 20;

  /// A loan that `is_short_lived` may be of a far larger buffer.
  std::shared_ptr<Buffer> allocate(std::size_t bytes, bool is_short_lived = false);
  /// Whether `tensor` is the only holder of a pool's buffer.
  static bool is_sole_loan(const Tensor& tensor);

 private:
  class Loan;

  struct Block {
    std::shared_ptr<Buffer> buffer;
    std::size_t bytes;
  };

  /// Without a buffer if none fits. It then makes room for a new one.
  Block take(std::size_t bytes, bool is_short_lived);
  void give_back(Block block);
  void trim_to(std::size_t bytes);

  std::mutex mutex_;
  /// The longest idle first.
  std::deque<Block> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t peak_loaned_bytes_ = 0;
  std::size_t loaned_bytes_ = 0;
};

}  // namespace troupe
