#pragma once

#include "devices/cuda/primitives/launch.cuh"
#include "devices/cuda/primitives/sort.hpp"

namespace troupe::cuda {

template <class KeyOf>
struct WriteKeys {
  KeyOf key_of;
  KeyedPositions target;

  __device__ void operator()(std::int64_t i) const {
    target.keys[i] = key_of(i);
    target.positions[i] = static_cast<unsigned>(i);
  }
};

/// Sorts `count` positions by keys of `bits`, within a kernel's scratch memory.
class Sorter {
 public:
  Sorter(std::int64_t count, int bits) : count_(static_cast<int>(count)), bits_(bits) {
    check(sort_positions(nullptr, workspace_bytes_, {}, {}, count_, bits_, nullptr), "plan a sort");
  }

  std::size_t scratch_bytes() const { return (4 * array_bytes()) + workspace_bytes_; }

  /// `key_of(position)` runs on the GPU. Positions with equal keys stay in order.
  template <class KeyOf>
  KeyedPositions run(const Stream& stream, std::byte* scratch, const KeyOf& key_of) const {
    const KeyedPositions unsorted = arrays_at(scratch);
    const KeyedPositions sorted = arrays_at(scratch + (2 * array_bytes()));
    launch(stream, count_, WriteKeys<KeyOf>{key_of, unsorted});
    std::size_t bytes = workspace_bytes_;
    check(sort_positions(scratch + (4 * array_bytes()), bytes, unsorted, sorted, count_, bits_,
                         stream.handle()),
          "sort");
    return sorted;
  }

 private:
  std::size_t array_bytes() const { return Buffer::aligned_size(count_ * sizeof(std::uint64_t)); }

  KeyedPositions arrays_at(std::byte* memory) const {
    return {reinterpret_cast<std::uint64_t*>(memory),
            reinterpret_cast<unsigned*>(memory + array_bytes())};
  }

  int count_;
  int bits_;
  std::size_t workspace_bytes_ = 0;
};

}  // namespace troupe::cuda
