#pragma once

#include <vector_types.h>

#include <cstdint>
#include <numeric>

#include "devices/ops/schema/host_device.hpp"

// Kernels that only move elements move them in words of up to 16 bytes.
namespace troupe::cuda {

/// The widest word of which `bytes` is a multiple.
inline int widest_word(std::int64_t bytes) {
  return static_cast<int>(std::gcd(bytes, sizeof(uint4)));
}

/// Calls `visitor(Word{})` with a type of that size.
template <class Visitor>
__device__ void visit_word(int bytes, const Visitor& visitor) {
  switch (bytes) {
    case 1: return visitor(std::uint8_t{});
    case 2: return visitor(std::uint16_t{});
    case 4: return visitor(std::uint32_t{});
    case 8: return visitor(std::uint64_t{});
    default: return visitor(uint4{});
  }
}

}  // namespace troupe::cuda
