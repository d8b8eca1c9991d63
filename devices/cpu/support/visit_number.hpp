#pragma once

#include <complex>

#include "messages/core/dtypes.hpp"

namespace troupe::cpu {

/// Like `visit_arithmetic`, with complex numbers too. A bool is visited as a byte.
template <class Visitor>
decltype(auto) visit_number(DType dtype, const Visitor& visitor) {
  if (dtype == DType::complex64) return visitor(std::complex<float>());
  if (dtype == DType::complex128) return visitor(std::complex<double>());
  return visit_arithmetic(dtype, [&]<class T>(T) {
    return visitor(std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>());
  });
}

}  // namespace troupe::cpu
