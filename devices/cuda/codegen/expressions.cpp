// The text of generated kernels: each formula, and what those call.

#include "devices/cuda/codegen/chain_source.hpp"
#include "devices/cuda/codegen/nvrtc.hpp"
#include "devices/ops/math/formula_table.hpp"
#include "messages/support/fail.hpp"

namespace troupe::cuda {

// The extra level expands the macros within an expression before it becomes text.
#define TROUPE_QUOTE(...) #__VA_ARGS__
#define TROUPE_TEXT_OF(...) TROUPE_QUOTE(__VA_ARGS__)
#define TROUPE_STORED(value) T(S(value))
#define TROUPE_RETURN_TEXT(name, expression) \
  if (formula == Formula::name) return TROUPE_TEXT_OF(expression);

std::string_view expression_of(Formula formula, bool is_floating) {
  TROUPE_NUMBER_FORMULAS(TROUPE_RETURN_TEXT, T, U)
  TROUPE_REAL_FORMULAS(TROUPE_RETURN_TEXT, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF, U)
  TROUPE_PREDICATE_FORMULAS(TROUPE_RETURN_TEXT)
  if (is_floating) {
    TROUPE_INEXACT_FORMULAS(TROUPE_RETURN_TEXT, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF)
    TROUPE_FLOAT_FORMULAS(TROUPE_RETURN_TEXT, T, TROUPE_SCALAR_IF, TROUPE_SCALAR_ZERO_IF,
                          TROUPE_STORED)
  } else {
    TROUPE_INTEGER_FORMULAS(TROUPE_RETURN_TEXT, U)
  }
  fail(Code::internal, "the GPU has no code for formula {}", static_cast<int>(formula));
}

// It includes nothing, so that NVRTC needs no headers on the machine, and takes little time.
const char* const prelude = "#define DEVICE_INLINE __device__ inline\n" TROUPE_TEXT_OF(
    TROUPE_FORMULA_HELPERS(DEVICE_INLINE)) R"(
#ifdef __CUDA_ARCH__
struct Half {
  unsigned short bits;
  Half() = default;
  __device__ explicit Half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};
#endif

struct BFloat16 {
  unsigned short bits;
  BFloat16() = default;
  __device__ explicit BFloat16(float x) {
    const unsigned all = __float_as_uint(x);
    bits = (x != x ? all | 0x400000u : all + 0x7fffu + (all >> 16 & 1u)) >> 16;
  }
  __device__ explicit operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

template <class T> struct Computed { using Type = T; };
template <> struct Computed<Half> { using Type = float; };
template <> struct Computed<BFloat16> { using Type = float; };

template <class To, class From> __device__ inline To convert(From x) {
  return To(static_cast<typename Computed<To>::Type>(x));
}

template <class T, int n> struct alignas(n * sizeof(T)) Pack { T at[n]; };

template <int n, class T> __device__ inline Pack<T, n> load(const T* first) {
  return *reinterpret_cast<const Pack<T, n>*>(first);
}

template <int n, class T> __device__ inline Pack<T, n> collect(const T* first, int stride) {
  Pack<T, n> pack;
#pragma unroll
  for (int k = 0; k < n; ++k) pack.at[k] = first[k * stride];
  return pack;
}

template <class T, int n> __device__ inline void store(void* tensor, unsigned i, const Pack<T, n>& pack) {
  *reinterpret_cast<Pack<T, n>*>(static_cast<T*>(tensor) + i) = pack;
}

// A value out of range gives what it gives on the CPU.
template <class To, class From> __device__ inline To whole_part(From x) {
  if (sizeof(To) < 4 || (sizeof(To) == 4 && To(-1) < 0)) {
    return To(x >= From(-0x1p31) && x < From(0x1p31) ? int(x) : int(0x80000000u));
  }
  if (sizeof(To) == 8 && To(-1) > 0 && x >= From(0x1p63) && x < From(0x1p64)) return To(x);
  return To(x >= From(-0x1p63) && x < From(0x1p63) ? (long long)x : (long long)(1ull << 63));
}
)";

}  // namespace troupe::cuda
