#pragma once

#include <cstdint>
#include <span>

#include "troupe/dtype.hpp"

namespace troupe {

/// The key of every NaN.
inline constexpr std::uint64_t highest_key = ~std::uint64_t{0};

/// Writes keys that compare as the real numbers from `numbers[first]` on do, so that sorting and
/// hashing need no template. The two zeros share a key.
void write_order_keys(DType dtype, const void* numbers, std::int64_t first,
                      std::span<std::uint64_t> keys);

}  // namespace troupe
