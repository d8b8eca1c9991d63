#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "troupe/dtype.hpp"

// float16 and bfloat16 are for storage. Arithmetic on them is done in float32.
namespace troupe {

/// A bfloat16: the upper half of a float. A float16 is a `_Float16`.
class BFloat16 {
 public:
  explicit BFloat16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    // Ties go to even. Rounding could carry a NaN's payload into its sign.
    const std::uint32_t rounded = all + 0x7fffU + ((all >> 16U) & 1U);
    bits_ = static_cast<std::uint16_t>((std::isnan(value) ? all | 0x400000U : rounded) >> 16U);
  }
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16U); }

 private:
  std::uint16_t bits_;
};

void widen(DType half, const void* from, float* to, std::int64_t count);
/// Rounds to the nearest, and ties to even.
void narrow(DType half, const float* from, void* to, std::int64_t count);

}  // namespace troupe
