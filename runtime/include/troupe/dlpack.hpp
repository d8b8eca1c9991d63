#pragma once

#include "troupe/tensor_handle.hpp"

// From <dlpack/dlpack.h>, which only the callers of these functions need.
struct DLManagedTensor;

namespace troupe {

/// Takes over a tensor in host memory, and calls its deleter once, even if this throws. Its
/// elements are copied only if they are not in row-major order, and must not change meanwhile.
TROUPE_API Tensor from_dlpack(DLManagedTensor* managed);

/// Shares `tensor`'s memory, which the receiver must not write, until it calls the deleter.
TROUPE_API DLManagedTensor* to_dlpack(const Tensor& tensor);

// The overloads below take and give a GPU's memory too, without waiting for its kernels. `stream`
// is the other library's cudaStream_t, or null for CUDA's default stream.

/// A GPU's tensor must be in row-major order, and is read after the work that `stream` has now. Its
/// deleter is called on any thread, once the last kernel that reads it has run.
TROUPE_API TensorHandle from_dlpack(const Context& context, DLManagedTensor* managed,
                                    void* stream = nullptr);

/// A GPU's tensor is ready for the work that `stream` gets from now until the deleter is called.
/// The stream must exist until then.
TROUPE_API DLManagedTensor* to_dlpack(const TensorHandle& handle, void* stream = nullptr);

}  // namespace troupe
