#pragma once

// The files of this folder are compiled once for each TROUPE_LANES. Their callers check the
// processor first. Other architectures compile them, and never call them.

#include <array>
#include <cstring>

#include "devices/cpu/gemm/microkernels/widths.hpp"

#if TROUPE_LANES == 16
#define TROUPE_LOOPS wide
#define TROUPE_TARGET "avx512f"
#define TROUPE_INTRINSIC(name) _mm512_##name
#else
#define TROUPE_LOOPS narrow
#define TROUPE_TARGET "avx2,fma"
#define TROUPE_INTRINSIC(name) _mm256_##name
#endif

#ifdef __x86_64__
#include <immintrin.h>
#define TROUPE_AVX [[gnu::target(TROUPE_TARGET)]]
#else
#define TROUPE_AVX
#endif
#define TROUPE_AVX_INLINE TROUPE_AVX [[gnu::always_inline]] inline

namespace troupe::cpu::avx::TROUPE_LOOPS {

inline constexpr std::int64_t lanes = TROUPE_LANES;

using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

TROUPE_AVX_INLINE Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

TROUPE_AVX_INLINE void store(Vector vector, float* to) {
  std::memcpy(to, &vector, sizeof vector);
}

#ifdef __x86_64__

TROUPE_AVX_INLINE Vector splat(float x) {
  return TROUPE_INTRINSIC(set1_ps)(x);
}

/// a × b + c
TROUPE_AVX_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#if TROUPE_LANES == 16
  return _mm512_fmadd_ps(a, b, c);
#else
  // Given the intrinsic, GCC moves a tile's sums between its 16 registers, and spills one in the
  // innermost loop. That costs a matmul 7% of its speed.
  asm("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
  return c;
#endif
}

#else

inline Vector splat(float x) {
  return x - Vector{};
}

inline Vector multiply_add(Vector a, Vector b, Vector c) {
  return (a * b) + c;
}

#endif

/// A NaN passes through.
TROUPE_AVX_INLINE Vector clamped(Vector x, float lowest, float highest) {
#if defined(__x86_64__) && TROUPE_LANES == 16
  // GCC 12 warns within the forms that have no mask.
  constexpr __mmask16 every = 0xffff;
  return _mm512_maskz_min_ps(every, splat(highest), _mm512_maskz_max_ps(every, splat(lowest), x));
#elif defined(__x86_64__)
  return _mm256_min_ps(splat(highest), _mm256_max_ps(splat(lowest), x));
#else
  x = x < lowest ? splat(lowest) : x;
  return x > highest ? splat(highest) : x;
#endif
}

/// The first lanes of a vector, at the end of a row.
class PartialVector {
 public:
#if defined(__x86_64__) && TROUPE_LANES == 16
  explicit PartialVector(int count) : mask_(static_cast<__mmask16>((1U << count) - 1)) {}
  TROUPE_AVX_INLINE Vector load(const float* from) const {
    return _mm512_maskz_loadu_ps(mask_, from);
  }
  TROUPE_AVX_INLINE void store(Vector vector, float* to) const {
    _mm512_mask_storeu_ps(to, mask_, vector);
  }

 private:
  __mmask16 mask_;
#elif defined(__x86_64__)
  TROUPE_AVX_INLINE explicit PartialVector(int count)
      : mask_(_mm256_cmpgt_epi32(_mm256_set1_epi32(count),
                                 _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))) {}
  TROUPE_AVX_INLINE Vector load(const float* from) const { return _mm256_maskload_ps(from, mask_); }
  TROUPE_AVX_INLINE void store(Vector vector, float* to) const {
    _mm256_maskstore_ps(to, mask_, vector);
  }

 private:
  __m256i mask_;
#else
  explicit PartialVector(int count) : bytes_(count * sizeof(float)) {}
  Vector load(const float* from) const {
    Vector vector{};
    std::memcpy(&vector, from, bytes_);
    return vector;
  }
  void store(Vector vector, float* to) const { std::memcpy(to, &vector, bytes_); }

 private:
  std::size_t bytes_;
#endif
};

/// Applies `post_ops` to the sums of the channels from `channel` on, which are stored at `offset`.
TROUPE_AVX_INLINE Vector apply_post_ops(Vector sum, const PostOps& post_ops, std::int64_t channel,
                                        std::int64_t offset) {
  if (post_ops.bias != nullptr) sum += load(post_ops.bias + channel);
  if (post_ops.residual != nullptr) sum += load(post_ops.residual + offset);
  return clamped(sum, post_ops.lowest, post_ops.highest);
}

}  // namespace troupe::cpu::avx::TROUPE_LOOPS
