#pragma once

#include "messages/core/buffer.hpp"

namespace troupe {

/// Memory that a variable owns, and may therefore change in place. Other tensors may belong to the
/// caller, or be known to a cache by their address or their values.
class WritableBuffer final : public Buffer {
 public:
  explicit WritableBuffer(Tensor memory)
      : Buffer(static_cast<std::byte*>(const_cast<void*>(memory.data()))),
        memory_(std::move(memory)) {}

  /// The same tensor, for a variable to own. It must be in host memory that nothing else knows.
  static Tensor adopt(Tensor tensor) {
    const TensorType type = type_of(tensor);
    return view(std::make_shared<WritableBuffer>(std::move(tensor)), type);
  }

 private:
  Tensor memory_;
};

}  // namespace troupe
