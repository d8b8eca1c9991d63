#pragma once

#include "devices/core/device.hpp"
#include "devices/cuda/runtime/cuda_options.hpp"

namespace troupe {

/// This machine's NVIDIA GPUs, as "GPU:<index>". There are none without a driver, or in a build
/// without CUDA. A GPU is not initialised until something runs on it.
Devices find_cuda_devices(const CudaOptions& options = {});

}  // namespace troupe
