#pragma once

// Stands in for the real header, so that the kernels' sources compile as plain C++.

#include "devices/cuda/runtime/stream.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"

namespace troupe::cuda {

template <class Body>
void launch(const Stream& stream, std::int64_t count, const Body& body) {
  // Backwards, because a GPU promises no order.
  emulator::enqueue(stream.handle(), [count, body] {
    for (std::int64_t i = count - 1; i >= 0; --i) body(i);
  });
}

}  // namespace troupe::cuda
