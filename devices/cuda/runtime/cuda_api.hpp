#pragma once

#include <cuda_runtime_api.h>

#include <memory>

// Error checking and RAII wrappers for the CUDA runtime.
namespace troupe::cuda {

/// Throws, naming `action`, unless `result` is success.
void check(cudaError_t result, const char* action);

/// Makes a GPU the calling thread's current one, and restores the one before.
class DeviceGuard {
 public:
  explicit DeviceGuard(int gpu);
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard();

 private:
  int gpu_;
  int previous_ = 0;
};

/// One of the runtime's handles, with the function that destroys it.
template <class Handle>
using UniqueHandle = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

using OwnedStream = UniqueHandle<cudaStream_t>;

/// On the current GPU. It never waits for the default stream.
OwnedStream make_stream();

}  // namespace troupe::cuda
