#pragma once

#include "devices/cuda/stream.hpp"
#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"

// The GPU's kernel factories. A kernel's `run` only queues work on the stream.
namespace troupe::cuda {

KernelPtr cast_to_float(const Operation& op, const StreamPtr& stream);
KernelPtr elementwise(const Operation& op, const StreamPtr& stream);
KernelPtr matmul(const Operation& op, const StreamPtr& stream);
KernelPtr rearrange(const Operation& op, const StreamPtr& stream);
KernelPtr reduce(const Operation& op, const StreamPtr& stream);
KernelPtr softmax(const Operation& op, const StreamPtr& stream);
KernelPtr sparse_cross_entropy(const Operation& op, const StreamPtr& stream);

}  // namespace troupe::cuda
