#pragma once

#include "devices/cuda/runtime/stream.hpp"

namespace troupe::cuda {

inline constexpr int block_threads = 256;

template <class Body>
__global__ void __launch_bounds__(block_threads) each_thread(const __grid_constant__ Body body) {
  body();
}

/// Queues `body()` on all threads of some blocks. They may share memory, and wait for each other.
template <class Body>
void launch_blocks(const Stream& stream, std::int64_t blocks, const Body& body) {
  if (blocks == 0) return;
  each_thread<<<static_cast<unsigned>(blocks), block_threads, 0, stream.handle()>>>(body);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace troupe::cuda
