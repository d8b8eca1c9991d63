#pragma once

#include <algorithm>
#include <limits>

#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "messages/core/dtypes.hpp"

// The kernels that cuBLASLt and cuDNN provide.
namespace troupe::cuda {

/// Each function returns nothing for an op that is not of its kind.
std::optional<KernelEntry> find_matmul(std::string_view op);
std::optional<KernelEntry> find_convolution(std::string_view op);
std::optional<KernelEntry> find_pooling(std::string_view op);
std::optional<KernelEntry> find_batch_norm(std::string_view op);
std::optional<KernelEntry> find_attention(std::string_view op);

inline std::optional<KernelEntry> find_library_kernel(std::string_view op) {
  for (const auto find :
       {find_matmul, find_convolution, find_pooling, find_batch_norm, find_attention}) {
    if (const auto kernel = find(op)) return kernel;
  }
  return {};
}

/// Whether cuDNN can run this `_Attention` on that GPU.
bool has_attention_engine(const Operation& op, int gpu);

/// The libraries count elements in 32 bits, and refuse empty tensors.
inline bool suits_libraries(const TensorType& type) {
  return (type.dtype == DType::float32 || is_half(type.dtype)) && type.shape.elements() > 0 &&
         type.shape.elements() <= std::numeric_limits<std::int32_t>::max();
}

/// The largest batch, where the libraries use one grid dimension for it.
inline constexpr std::int64_t max_batch = 65535;

/// The alignment that the libraries are promised for each tensor. None benefits from more.
inline constexpr std::int64_t tensor_alignment = 16;

/// A library's workspace within a kernel's scratch memory, which is less strictly aligned.
struct Workspace {
  static constexpr std::size_t alignment = 256;

  std::size_t bytes = 0;

  std::size_t scratch_bytes() const { return bytes > 0 ? bytes + alignment : 0; }
  void* within(void* scratch) const {
    std::size_t room = scratch_bytes();
    return bytes > 0 ? std::align(alignment, bytes, scratch, room) : nullptr;
  }
};

}  // namespace troupe::cuda
