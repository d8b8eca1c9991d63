#pragma once

#include <array>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "devices/cuda/primitives/blocks.cuh"

// The threads that work on one row. All of a team must call `reduce`, and all get its result.
namespace troupe::cuda {

struct Warp {
  static constexpr unsigned size = 32;
  static constexpr unsigned per_block = block_threads / size;

  __device__ static unsigned index() { return (blockIdx.x * per_block) + (threadIdx.x / size); }
  __device__ static unsigned lane() { return threadIdx.x % size; }

  template <class T, class Fold>
  __device__ static T reduce(T value, Fold fold) {
    using Reduce = cub::WarpReduce<T>;
    __shared__ std::array<typename Reduce::TempStorage, per_block> storage;
    const T in_first_lane = Reduce(storage[threadIdx.x / size]).Reduce(value, fold);
    __syncwarp();
    return __shfl_sync(~0U, in_first_lane, 0);
  }
};

struct Block {
  static constexpr unsigned size = block_threads;
  static constexpr unsigned per_block = 1;

  __device__ static unsigned index() { return blockIdx.x; }
  __device__ static unsigned lane() { return threadIdx.x; }

  template <class T, class Fold>
  __device__ static T reduce(T value, Fold fold) {
    using Reduce = cub::BlockReduce<T, block_threads>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ T shared;
    const T in_first_lane = Reduce(storage).Reduce(value, fold);
    if (lane() == 0) shared = in_first_lane;
    __syncthreads();
    const T result = shared;
    __syncthreads();
    return result;
  }
};

/// Calls `visitor(Team{})` with the team that suits rows of `length`.
template <class Visitor>
auto visit_team(std::int64_t length, const Visitor& visitor) {
  constexpr std::int64_t most_for_a_warp = 512;
  return length <= most_for_a_warp ? visitor(Warp{}) : visitor(Block{});
}

/// Queues `body()` on at least `count` teams. The rest of the last block must do nothing.
template <class Team, class Body>
void launch_teams(const Stream& stream, std::int64_t count, const Body& body) {
  launch_blocks(stream, (count + Team::per_block - 1) / Team::per_block, body);
}

}  // namespace troupe::cuda
