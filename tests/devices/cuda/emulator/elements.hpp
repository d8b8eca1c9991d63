#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <bit>
#include <cstdint>

// The floats of the emulated libraries.
namespace troupe::emulator {

enum class Element : std::uint8_t { float32, float16, bfloat16 };

inline int size_of(Element type) {
  return type == Element::float32 ? 4 : 2;
}

inline float load(Element type, const void* data, std::int64_t index) {
  if (type == Element::float32) return static_cast<const float*>(data)[index];
  if (type == Element::float16) return static_cast<const __half*>(data)[index];
  return static_cast<const __nv_bfloat16*>(data)[index];
}

inline void store(Element type, void* data, std::int64_t index, double exact) {
  const auto value = static_cast<float>(exact);
  if (type == Element::float32) static_cast<float*>(data)[index] = value;
  if (type == Element::float16) static_cast<__half*>(data)[index] = value;
  if (type == Element::bfloat16) static_cast<__nv_bfloat16*>(data)[index] = value;
}

/// What a tensor core keeps of a float32 operand.
inline float to_tf32(float value) {
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) + 0x1000U) & ~0x1fffU);
}

inline bool is_aligned(const void* address, std::int64_t alignment) {
  return address != nullptr && reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

}  // namespace troupe::emulator
