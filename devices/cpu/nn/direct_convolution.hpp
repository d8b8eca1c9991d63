#pragma once

#include "devices/core/kernel.hpp"
#include "devices/ops/nn/window.hpp"

namespace troupe::cpu {

/// Plain loops over images with their channels last, for the dtypes that oneDNN lacks.
KernelPtr direct_convolution(const Convolution& convolution, const TensorType& output);

}  // namespace troupe::cpu
