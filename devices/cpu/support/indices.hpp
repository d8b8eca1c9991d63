#pragma once

#include <cstdint>

#include "troupe/dtype.hpp"

namespace troupe::cpu {

/// Element `i` of an int32 or int64 array.
inline std::int64_t read_index(const void* indices, DType dtype, std::int64_t i) {
  return dtype == DType::int32 ? static_cast<const std::int32_t*>(indices)[i]
                               : static_cast<const std::int64_t*>(indices)[i];
}

inline void write_index(void* indices, DType dtype, std::int64_t i, std::int64_t value) {
  if (dtype == DType::int32) {
    static_cast<std::int32_t*>(indices)[i] = static_cast<std::int32_t>(value);
  } else {
    static_cast<std::int64_t*>(indices)[i] = value;
  }
}

}  // namespace troupe::cpu
