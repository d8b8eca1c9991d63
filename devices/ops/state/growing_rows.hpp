#pragma once

#include <atomic>

#include "devices/ops/support/rows.hpp"
#include "messages/core/memory_budget.hpp"

namespace troupe {

/// Memory with room for more rows than its tensors show. Of the tensors that end where the written
/// rows do, one may be extended in place. The shorter ones still see what they saw.
class GrowingRows final : public Buffer {
 public:
  /// The first `used` rows of `memory` are the caller's to write.
  GrowingRows(const TensorBuilder& memory, std::int64_t used)
      : Buffer(memory.as<std::byte>()), memory_(memory.tensor), used_(used) {}

  /// Gives the caller the rows from `used` to `wanted` of the memory behind `tensor`. Returns null
  /// if that has no such room, or someone else has taken it.
  static std::shared_ptr<GrowingRows> claim(const Tensor& tensor, std::int64_t used,
                                            std::int64_t wanted) {
    auto rows = std::dynamic_pointer_cast<GrowingRows>(Buffer::shared(tensor));
    if (!rows || rows->data() != tensor.data()) return nullptr;
    const Shape& room = rows->memory_.shape();
    const bool fits = wanted <= room[0] && tensor.dtype() == rows->memory_.dtype() &&
                      followed_by({room[0]}, tensor.shape(), 1) == room;
    return fits && rows->used_.compare_exchange_strong(used, wanted) ? rows : nullptr;
  }

  /// Copies `count` rows to the claimed ones from `to` on.
  void write(const void* source, std::int64_t to, std::int64_t count) {
    const std::int64_t width = followed_by({}, memory_.shape(), 1).elements();
    if (memory_.dtype() == DType::string && MemoryBudget::current()) {
      std::size_t bytes = 0;
      for (const auto& text : std::span(static_cast<const std::string*>(source), count * width)) {
        bytes += text.size();
      }
      text_charges_.push_back(MemoryBudget::charge(bytes));
    }
    if (count * width > 0) RowMover(memory_.dtype(), width).copy(source, 0, data(), to, count);
  }

 private:
  Tensor memory_;
  std::atomic<std::int64_t> used_;
  /// Only the holder of the latest claim adds to them.
  std::vector<MemoryBudget::Charge> text_charges_;
};

}  // namespace troupe
