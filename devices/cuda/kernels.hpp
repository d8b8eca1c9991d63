#pragma once

#include "devices/cuda/stream.hpp"
#include "devices/kernel.hpp"
#include "devices/ops/operation.hpp"

// The GPU's kernel factories. A kernel's `run` only queues work on the stream.
namespace troupe::cuda {

KernelPtr matmul(const Operation& op, const StreamPtr& stream);

}  // namespace troupe::cuda
