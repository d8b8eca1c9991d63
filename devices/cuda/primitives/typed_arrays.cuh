#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cmath>
#include <cstdint>

#include "devices/ops/schema/host_device.hpp"
#include "troupe/dtype.hpp"

// Kernels compute in float or in int64. The hot ones are compiled for each float type. The others
// look at the dtype as they run, which costs little, because all threads take the same branch.
namespace troupe::cuda {

TROUPE_HOST_DEVICE inline bool computes_in_float(DType dtype) {
  return dtype == DType::float32 || dtype == DType::float16 || dtype == DType::bfloat16;
}

/// Calls `visitor(T{})` with the type in which such a dtype is stored.
template <class Visitor>
auto visit_float(DType dtype, const Visitor& visitor) {
  if (dtype == DType::float16) return visitor(__half{});
  if (dtype == DType::bfloat16) return visitor(__nv_bfloat16{});
  return visitor(float{});
}

/// An input array whose dtype is known at run time.
struct InputArray {
  const void* data;
  DType dtype;

  /// If T is an integer, the dtype must be an integer or bool.
  template <class T>
  TROUPE_HOST_DEVICE T at(std::int64_t i) const {
    if constexpr (std::is_same_v<T, float>) {
      if (dtype == DType::float32) return as<float>(i);
      if (dtype == DType::float16) return __half2float(as<__half>(i));
      if (dtype == DType::bfloat16) return __bfloat162float(as<__nv_bfloat16>(i));
    }
    switch (dtype) {
      case DType::int64: return static_cast<T>(as<std::int64_t>(i));
      case DType::int32: return static_cast<T>(as<std::int32_t>(i));
      case DType::uint32: return static_cast<T>(as<std::uint32_t>(i));
      case DType::int16: return as<std::int16_t>(i);
      case DType::uint16: return as<std::uint16_t>(i);
      case DType::int8: return static_cast<T>(+as<std::int8_t>(i));
      default: return as<std::uint8_t>(i);
    }
  }

  /// Element `i` if it is in [0, limit), or else -1.
  TROUPE_HOST_DEVICE std::int64_t index_below(std::int64_t limit, std::int64_t i) const {
    const auto index = at<std::int64_t>(i);
    return index >= 0 && index < limit ? index : -1;
  }

  /// A 32-bit key that sorts as the elements do, with NaN last. It is for floats, and for integers
  /// that fit an int32.
  TROUPE_HOST_DEVICE std::uint32_t sort_key_at(std::int64_t i) const {
    if (computes_in_float(dtype)) return sort_key_of(at<float>(i));
    return static_cast<std::uint32_t>(at<std::int64_t>(i)) ^ sign_bit;
  }

  TROUPE_HOST_DEVICE static std::uint32_t sort_key_of(float x) {
    if (std::isnan(x)) return ~0U;
    const auto bits = x == 0 ? 0 : std::bit_cast<std::uint32_t>(x);
    return bits >= sign_bit ? ~bits : bits | sign_bit;
  }

 private:
  static constexpr std::uint32_t sign_bit = 0x80000000U;

  template <class Stored>
  TROUPE_HOST_DEVICE Stored as(std::int64_t i) const {
    return static_cast<const Stored*>(data)[i];
  }
};

/// An output array whose dtype is known at run time. Integers wrap around.
struct OutputArray {
  void* data;
  DType dtype;

  TROUPE_HOST_DEVICE void set(std::int64_t i, std::int64_t value) const {
    switch (dtype) {
      case DType::int64: return put<std::int64_t>(i, value);
      case DType::int32:
      case DType::uint32: return put<std::uint32_t>(i, value);
      case DType::int16:
      case DType::uint16: return put<std::uint16_t>(i, value);
      default: return put<std::uint8_t>(i, value);
    }
  }

  TROUPE_HOST_DEVICE void set(std::int64_t i, float value) const {
    if (dtype == DType::float32) return put<float>(i, value);
    if (dtype == DType::float16) return put<__half>(i, value);
    if (dtype == DType::bfloat16) return put<__nv_bfloat16>(i, value);
    set(i, static_cast<std::int64_t>(value));
  }

  TROUPE_HOST_DEVICE InputArray written() const { return {data, dtype}; }

 private:
  template <class Stored, class T>
  TROUPE_HOST_DEVICE void put(std::int64_t i, T value) const {
    static_cast<Stored*>(data)[i] = static_cast<Stored>(value);
  }
};

/// The type in which arithmetic on `T` wraps around, instead of being undefined.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

}  // namespace troupe::cuda
