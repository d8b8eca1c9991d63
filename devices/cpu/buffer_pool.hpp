#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "messages/buffer.hpp"

namespace troupe::cpu {

/// Keeps large buffers for the next run that asks for their size. malloc would hand them back to
/// the kernel, and each run would fault its arena in again.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr std::size_t max_idle_bytes = std::size_t{1} << 30;
  static constexpr std::size_t max_idle_buffers = 1024;

  std::shared_ptr<Buffer> allocate(std::size_t bytes);

 private:
  class Loan;

  struct Block {
    std::shared_ptr<Buffer> buffer;
    std::size_t bytes;
  };

  Block take(std::size_t bytes);
  void give_back(Block block);

  std::mutex mutex_;
  /// The longest idle first.
  std::deque<Block> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t peak_loaned_bytes_ = 0;
  std::size_t loaned_bytes_ = 0;
};

}  // namespace troupe::cpu
