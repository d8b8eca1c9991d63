#pragma once

#include <cudnn.h>

#include <mutex>

#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/schema/operation.hpp"

namespace troupe::cuda {

/// The entry points of cuDNN that Troupe uses.
struct Cudnn {
  decltype(&cudnnCreate) create;
  decltype(&cudnnSetStream) set_stream;
  decltype(&cudnnGetErrorString) name_status;
  decltype(&cudnnGetLastErrorString) last_error;

  decltype(&cudnnBackendCreateDescriptor) create_descriptor;
  decltype(&cudnnBackendDestroyDescriptor) destroy_descriptor;
  decltype(&cudnnBackendSetAttribute) set_attribute;
  decltype(&cudnnBackendGetAttribute) get_attribute;
  decltype(&cudnnBackendFinalize) finalize;
  decltype(&cudnnBackendExecute) execute;

  decltype(&cudnnCreateTensorDescriptor) create_tensor;
  decltype(&cudnnDestroyTensorDescriptor) destroy_tensor;
  decltype(&cudnnSetTensorNdDescriptor) set_tensor;
  decltype(&cudnnCreatePoolingDescriptor) create_pooling;
  decltype(&cudnnDestroyPoolingDescriptor) destroy_pooling;
  decltype(&cudnnSetPoolingNdDescriptor) set_pooling;
  decltype(&cudnnPoolingForward) pool;
  decltype(&cudnnPoolingBackward) pool_backward;
  decltype(&cudnnBatchNormalizationForwardInference) normalise;
  decltype(&cudnnBatchNormalizationForwardTraining) normalise_by_batch;
  decltype(&cudnnBatchNormalizationBackward) normalise_backward;

  /// Throws FailedPrecondition if the library cannot be loaded.
  static const Cudnn& get();
};

/// Throws, naming `action` and cuDNN's reason, unless `result` is success.
void check(cudnnStatus_t result, const char* action);

/// Exclusive use of a GPU's cuDNN handle. The GPU must be the current one. The first lock creates
/// the handle, which allocates memory, so kernel factories take one before any kernel runs.
class CudnnLock {
 public:
  explicit CudnnLock(int gpu);
  /// Also binds the handle to `stream`.
  explicit CudnnLock(const Stream& stream);

  cudnnHandle_t handle() const { return handle_; }

 private:
  std::unique_lock<std::mutex> lock_;
  cudnnHandle_t handle_ = nullptr;
};

/// The layout of a tensor. Images list their axes as [batch, channels, spatial...].
struct CudnnLayout {
  using Descriptor = std::shared_ptr<cudnnTensorStruct>;

  cudnnDataType_t type;
  Ints dims;
  Ints strides;

  static cudnnDataType_t type_of(DType dtype);
  /// `shape` lists the channels last, whichever way they are stored.
  static CudnnLayout images(DType dtype, const Shape& shape, bool channels_first);
  /// One value for each channel of such images.
  static CudnnLayout by_channel(DType dtype, const Shape& shape, bool channels_first);

  /// A descriptor for cuDNN's legacy API, which takes no graph.
  Descriptor describe() const;
};

/// For cuDNN's `alpha` and `beta`, so that a call overwrites its output with its result.
inline constexpr float alpha_one = 1;
inline constexpr float beta_zero = 0;

}  // namespace troupe::cuda
