#include "devices/cuda/runtime/cuda_api.hpp"

#include "messages/support/fail.hpp"

namespace troupe::cuda {

void check(cudaError_t result, const char* action) {
  if (result == cudaSuccess) return;
  // The runtime also keeps the error for the next launch to find, which would blame the wrong call.
  cudaGetLastError();
  fail(result == cudaErrorMemoryAllocation ? Code::resource_exhausted : Code::internal,
       "CUDA could not {}: {}", action, cudaGetErrorString(result));
}

DeviceGuard::DeviceGuard(int gpu) : gpu_(gpu) {
  // A new thread reports GPU 0, but has no context until it selects one.
  thread_local bool has_context = false;
  check(cudaGetDevice(&previous_), "find the current device");
  if (previous_ != gpu || !has_context) check(cudaSetDevice(gpu), "select the device");
  has_context = true;
}

DeviceGuard::~DeviceGuard() {
  if (previous_ != gpu_) cudaSetDevice(previous_);
}

OwnedStream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream, cudaStreamDestroy};
}

}  // namespace troupe::cuda
