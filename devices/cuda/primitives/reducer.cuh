#pragma once

#include "devices/cuda/primitives/typed_arrays.cuh"
#include "devices/ops/math/formula.hpp"

namespace troupe::cuda {

/// The binary operator of a reduction or a cumulative op, on floats or int64s.
template <class T>
struct Reducer {
  /// One of add, multiply, maximum and minimum.
  Formula formula;
  T identity;

  __device__ T operator()(T a, T b) const {
    if (formula == Formula::add) return static_cast<T>(Wrapping<T>(a) + Wrapping<T>(b));
    if (formula == Formula::multiply) return static_cast<T>(Wrapping<T>(a) * Wrapping<T>(b));
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(b)) return b;
    }
    return (formula == Formula::maximum ? a < b : b < a) ? b : a;
  }
};

}  // namespace troupe::cuda
