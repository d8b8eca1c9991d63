// Takes the place of this folder's other sources in a build without CUDA.
#include "devices/cuda/cuda_device.hpp"

namespace troupe {

Devices find_cuda_devices(const CudaOptions& /*options*/) {
  return {};
}

}  // namespace troupe
