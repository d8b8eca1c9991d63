#pragma once

// For the loops of this folder, whose callers check the processor first. Other architectures
// compile them, and never call them.

#include <array>
#include <cstring>

#include "devices/cpu/avx2/loops.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#define TROUPE_AVX2 [[gnu::target("avx2,fma")]]
#else
#define TROUPE_AVX2
#endif
#define TROUPE_AVX2_INLINE TROUPE_AVX2 [[gnu::always_inline]] inline

namespace troupe::cpu::avx2 {

using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

TROUPE_AVX2_INLINE Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

TROUPE_AVX2_INLINE void store(Vector vector, float* to) {
  std::memcpy(to, &vector, sizeof vector);
}

TROUPE_AVX2_INLINE Vector all(float x) {
  return Vector{x, x, x, x, x, x, x, x};
}

/// a × b + c
TROUPE_AVX2_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#ifdef __x86_64__
  return _mm256_fmadd_ps(a, b, c);
#else
  return (a * b) + c;
#endif
}

/// A NaN stays.
TROUPE_AVX2_INLINE Vector clamped(Vector x, float lowest, float highest) {
#ifdef __x86_64__
  return _mm256_min_ps(all(highest), _mm256_max_ps(all(lowest), x));
#else
  x = x < lowest ? all(lowest) : x;
  return x > highest ? all(highest) : x;
#endif
}

/// Applies `finish` to the sums of the channels from `channel` on, which go to `offset`.
TROUPE_AVX2_INLINE Vector finished(Vector sum, const Finish& finish, std::int64_t channel,
                                   std::int64_t offset) {
  if (finish.bias != nullptr) sum += load(finish.bias + channel);
  if (finish.residual != nullptr) sum += load(finish.residual + offset);
  return clamped(sum, finish.lowest, finish.highest);
}

}  // namespace troupe::cpu::avx2
