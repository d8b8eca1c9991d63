#pragma once

#include "messages/dtypes.hpp"

// Sets of dtypes, as bits to combine with |.
namespace troupe::kinds {

inline constexpr unsigned floats = 1U;
inline constexpr unsigned integers = 2U;
inline constexpr unsigned complexes = 4U;
inline constexpr unsigned bools = 8U;
inline constexpr unsigned strings = 16U;

inline constexpr unsigned reals = floats | integers;
inline constexpr unsigned inexact = floats | complexes;
inline constexpr unsigned numbers = reals | complexes;
inline constexpr unsigned all = numbers | bools | strings;

inline unsigned of(DType dtype) {
  if (is_floating(dtype)) return floats;
  if (is_integer(dtype)) return integers;
  if (is_complex(dtype)) return complexes;
  if (dtype == DType::boolean) return bools;
  return dtype == DType::string ? strings : 0U;
}

/// Returns `dtype`, or throws InvalidArgument unless it is among `allowed`.
inline DType checked(DType dtype, unsigned allowed) {
  require((of(dtype) & allowed) != 0, "it does not take {}", dtype);
  return dtype;
}

}  // namespace troupe::kinds
