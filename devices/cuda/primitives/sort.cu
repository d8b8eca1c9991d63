#include "devices/cuda/primitives/sort.hpp"

#include <cub/device/device_radix_sort.cuh>

namespace troupe::cuda {

cudaError_t sort_positions(void* workspace, std::size_t& workspace_bytes, KeyedPositions from,
                           KeyedPositions to, int count, int bits, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, from.keys, to.keys,
                                         from.positions, to.positions, count, 0, bits, stream);
}

}  // namespace troupe::cuda
