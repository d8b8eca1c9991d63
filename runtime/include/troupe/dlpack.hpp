#pragma once

#include "troupe/tensor.hpp"

// From <dlpack/dlpack.h>, which only the callers of these two need.
struct DLManagedTensor;

namespace troupe {

/// Takes over a tensor in host memory, and calls its deleter once, even if this throws. Its
/// elements are copied only if they are not in row-major order, and must not change meanwhile.
TROUPE_API Tensor from_dlpack(DLManagedTensor* managed);

/// Shares `tensor`'s memory, which the receiver must not write, until it calls the deleter.
TROUPE_API DLManagedTensor* to_dlpack(const Tensor& tensor);

}  // namespace troupe
