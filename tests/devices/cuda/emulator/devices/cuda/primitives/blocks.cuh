#pragma once

// Stands in for the real header.

#include "devices/cuda/runtime/stream.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"
#include "tests/devices/cuda/emulator/threads.hpp"

namespace troupe::cuda {

inline constexpr int block_threads = 256;

template <class Body>
void launch_blocks(const Stream& stream, std::int64_t blocks, const Body& body) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof body <= 4096);
  emulator::enqueue(stream.handle(), [blocks, body] {
    emulator::run_blocks(static_cast<unsigned>(blocks), block_threads, [&] { body(); });
  });
}

}  // namespace troupe::cuda
