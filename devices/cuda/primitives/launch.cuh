#pragma once

#include <algorithm>
#include <cstdint>

#include "devices/cuda/runtime/stream.hpp"

namespace troupe::cuda {

// As a grid constant, the body is read in place even where it is indexed at run time.
template <class Body>
__global__ void each(std::int64_t count, const __grid_constant__ Body body) {
  const std::int64_t stride = std::int64_t{gridDim.x} * blockDim.x;
  for (std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; i < count;
       i += stride) {
    body(i);
  }
}

/// Queues `body(i)` for every i below `count`, in any order.
template <class Body>
void launch(const Stream& stream, std::int64_t count, const Body& body) {
  constexpr int block = 256;
  constexpr std::int64_t max_blocks = 1 << 16;
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>(std::min((count + block - 1) / block, max_blocks));
  each<<<blocks, block, 0, stream.handle()>>>(count, body);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace troupe::cuda
