#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "tests/devices/cuda/emulator/stream.hpp"
#include "tests/devices/cuda/emulator/threads.hpp"

// The part of CUB that Troupe calls. As there, a reduction's result is only in its first thread,
// and storage can be used again only after a barrier. NOLINTBEGIN(readability-identifier-naming)
namespace cub {

template <class T, int threads, void (*barrier)()>
class GroupReduce {
 public:
  using TempStorage = std::array<T, threads>;

  explicit GroupReduce(TempStorage& storage) : storage_(&storage) {}

  template <class Reducer>
  T Reduce(T value, Reducer fold) {
    (*storage_)[threadIdx.x % threads] = value;
    barrier();
    if (threadIdx.x % threads > 0) return troupe::emulator::undefined<T>();
    return std::accumulate(storage_->begin() + 1, storage_->end(), storage_->front(), fold);
  }

 private:
  TempStorage* storage_;
};

template <class T>
using WarpReduce = GroupReduce<T, 32, __syncwarp>;

template <class T, int threads>
using BlockReduce = GroupReduce<T, threads, __syncthreads>;

template <class T, int threads>
class BlockScan {
 public:
  using TempStorage = std::array<T, threads>;

  explicit BlockScan(TempStorage& storage) : storage_(&storage) {}

  template <class Reducer>
  void ExclusiveScan(T input, T& output, T initial, Reducer fold, T& aggregate) {
    (*storage_)[threadIdx.x] = input;
    __syncthreads();
    output = std::accumulate(storage_->begin(), storage_->begin() + threadIdx.x, initial, fold);
    aggregate = std::accumulate(storage_->begin() + 1, storage_->end(), storage_->front(), fold);
  }

 private:
  TempStorage* storage_;
};

struct DeviceRadixSort {
  template <class Key, class Item>
  static cudaError_t SortPairs(void* workspace, std::size_t& bytes, const Key* keys,
                               Key* sorted_keys, const Item* items, Item* sorted_items, int count,
                               int first_bit, int end_bit, cudaStream_t stream) {
    const std::size_t needed = (count * sizeof(Key)) + 1;
    if (workspace == nullptr) {
      bytes = needed;
      return cudaSuccess;
    }
    if (bytes < needed || first_bit >= end_bit || end_bit > 64) return cudaErrorInvalidValue;
    troupe::emulator::enqueue(stream, [=] {
      std::memset(workspace, 0xff, needed);
      std::vector<int> order(count);
      std::iota(order.begin(), order.end(), 0);
      const auto digits = [&](int i) {
        return keys[i] << (64 - end_bit) >> (64 - end_bit + first_bit);
      };
      std::ranges::stable_sort(order, {}, digits);
      for (int i = 0; i < count; ++i) {
        sorted_keys[i] = keys[order[i]];
        sorted_items[i] = items[order[i]];
      }
    });
    return cudaSuccess;
  }
};

}  // namespace cub
// NOLINTEND(readability-identifier-naming)
