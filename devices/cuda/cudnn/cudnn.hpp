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

/// One thread's turn with a card's handle. The card must be the current one. The first turn creates
/// the handle, which allocates, so a factory must take one.
class CudnnTurn {
 public:
  explicit CudnnTurn(int card);
  /// For queueing work.
  explicit CudnnTurn(const Stream& stream);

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
  /// `shape` has its channels last, however they are stored.
  static CudnnLayout images(DType dtype, const Shape& shape, bool channels_first);
  /// One value for each channel of such images.
  static CudnnLayout by_channel(DType dtype, const Shape& shape, bool channels_first);

  /// For the calls that take no graph.
  Descriptor describe() const;
};

/// For cuDNN's `alpha` and `beta`, so that a call overwrites its output with its result.
inline constexpr float keep_all = 1;
inline constexpr float keep_none = 0;

}  // namespace troupe::cuda
