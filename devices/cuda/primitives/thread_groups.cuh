#pragma once

#include <array>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "devices/cuda/primitives/blocks.cuh"

// A thread group is the warp or the block that works on one row. All of its threads must call
// `reduce`, and all get the result.
namespace troupe::cuda {

struct Warp {
  static constexpr unsigned size = 32;
  static constexpr unsigned per_block = block_threads / size;

  __device__ static unsigned index() { return (blockIdx.x * per_block) + (threadIdx.x / size); }
  __device__ static unsigned lane() { return threadIdx.x % size; }

  template <class T, class Reducer>
  __device__ static T reduce(T value, Reducer reducer) {
    using Reduce = cub::WarpReduce<T>;
    __shared__ std::array<typename Reduce::TempStorage, per_block> storage;
    const T in_first_lane = Reduce(storage[threadIdx.x / size]).Reduce(value, reducer);
    __syncwarp();
    return __shfl_sync(~0U, in_first_lane, 0);
  }
};

struct Block {
  static constexpr unsigned size = block_threads;
  static constexpr unsigned per_block = 1;

  __device__ static unsigned index() { return blockIdx.x; }
  __device__ static unsigned lane() { return threadIdx.x; }

  template <class T, class Reducer>
  __device__ static T reduce(T value, Reducer reducer) {
    using Reduce = cub::BlockReduce<T, block_threads>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ T shared;
    const T in_first_lane = Reduce(storage).Reduce(value, reducer);
    if (lane() == 0) shared = in_first_lane;
    __syncthreads();
    const T result = shared;
    __syncthreads();
    return result;
  }
};

/// Calls `visitor(ThreadGroup{})` with the thread group that suits rows of `length`.
template <class Visitor>
auto visit_thread_group(std::int64_t length, const Visitor& visitor) {
  constexpr std::int64_t most_for_a_warp = 512;
  return length <= most_for_a_warp ? visitor(Warp{}) : visitor(Block{});
}

/// Launches `body()` on at least `count` thread groups. Surplus groups in the last block must do
/// nothing.
template <class ThreadGroup, class Body>
void launch_thread_groups(const Stream& stream, std::int64_t count, const Body& body) {
  launch_blocks(stream, (count + ThreadGroup::per_block - 1) / ThreadGroup::per_block, body);
}

}  // namespace troupe::cuda
