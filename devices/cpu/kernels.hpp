#pragma once

#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"

// The CPU's kernel factories. Each is called with OpenMP's thread cap set as it will be for runs.
namespace troupe::cpu {

KernelPtr cast(const Operation& op);
KernelPtr convolution(const Operation& op);
KernelPtr cross_entropy(const Operation& op);
KernelPtr elementwise(const Operation& op);
KernelPtr gather(const Operation& op);
KernelPtr key_and_counter(const Operation& op);
KernelPtr matmul(const Operation& op);
KernelPtr pooling(const Operation& op);
KernelPtr pooling_gradient(const Operation& op);
KernelPtr random_uniform(const Operation& op);
KernelPtr rearrange(const Operation& op);
KernelPtr reduce(const Operation& op);
KernelPtr search(const Operation& op);
KernelPtr segment_sum(const Operation& op);
KernelPtr select(const Operation& op);
KernelPtr softmax(const Operation& op);

/// The application's kernel, on the device of this full name.
KernelPtr custom(const Operation& op, const std::string& device);

/// Elementwise ops that are not float32 to float32.
KernelPtr typed_elementwise(const Operation& op);
/// Zeroes the output: the sum of no products.
KernelPtr zeros(const Operation& op);

/// Throws Unimplemented for any other dtype.
void require_float32(DType dtype);

}  // namespace troupe::cpu
