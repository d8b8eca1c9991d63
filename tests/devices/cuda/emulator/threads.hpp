#pragma once

#include <cuda_runtime_api.h>

#include <cstring>
#include <functional>

// The threads of a block, as coroutines. Each runs until it waits for others, and a warp gets as
// far ahead as it can, so a missing barrier gives a wrong result every time.
namespace troupe::emulator {

/// Runs `body` on each thread of each block. Aborts if threads wait for one that has ended.
void run_blocks(unsigned blocks, unsigned threads, const std::function<void()>& body);

/// What a primitive leaves undefined: NaN, or -1.
template <class T>
T undefined() {
  T value;
  std::memset(&value, 0xff, sizeof value);
  return value;
}

}  // namespace troupe::emulator

// CUDA's own names. Blocks run one after the other, so they can all use one shared memory.
// NOLINTBEGIN(readability-identifier-naming)
#undef __shared__
#define __shared__ static

inline uint3 threadIdx;
inline uint3 blockIdx;

void __syncthreads();
void __syncwarp();

template <class T>
T __shfl_sync(unsigned /*all_lanes*/, T value, unsigned lane) {
  static T passed;
  __syncwarp();
  if (threadIdx.x % 32 == lane) passed = value;
  __syncwarp();
  value = passed;
  __syncwarp();
  return value;
}
// NOLINTEND(readability-identifier-naming)
