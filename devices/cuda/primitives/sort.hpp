#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

// This header includes little, because CUB's sort takes long to compile and should seldom be
// rebuilt.
namespace troupe::cuda {

/// Keys, and the position that each came from.
struct KeyedPositions {
  std::uint64_t* keys;
  unsigned* positions;
};

/// Sorts by the lowest `bits` of the keys, and keeps the order of equal ones. Without a
/// `workspace`, it only says how many bytes that needs.
cudaError_t sort_positions(void* workspace, std::size_t& workspace_bytes, KeyedPositions from,
                           KeyedPositions to, int count, int bits, cudaStream_t stream);

}  // namespace troupe::cuda
