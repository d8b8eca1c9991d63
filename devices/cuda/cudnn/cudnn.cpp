#include "devices/cuda/cudnn/cudnn.hpp"

#include <array>
#include <map>

#include "devices/cuda/runtime/shared_library.hpp"

namespace troupe::cuda {
namespace {

Cudnn load_cudnn() {
  const SharedLibrary library("cudnn", CUDNN_MAJOR);
  Cudnn api{};
  library.bind(api.create, "cudnnCreate");
  library.bind(api.set_stream, "cudnnSetStream");
  library.bind(api.name_status, "cudnnGetErrorString");
  library.bind(api.last_error, "cudnnGetLastErrorString");
  library.bind(api.create_descriptor, "cudnnBackendCreateDescriptor");
  library.bind(api.destroy_descriptor, "cudnnBackendDestroyDescriptor");
  library.bind(api.set_attribute, "cudnnBackendSetAttribute");
  library.bind(api.get_attribute, "cudnnBackendGetAttribute");
  library.bind(api.finalize, "cudnnBackendFinalize");
  library.bind(api.execute, "cudnnBackendExecute");
  library.bind(api.create_tensor, "cudnnCreateTensorDescriptor");
  library.bind(api.destroy_tensor, "cudnnDestroyTensorDescriptor");
  library.bind(api.set_tensor, "cudnnSetTensorNdDescriptor");
  library.bind(api.create_pooling, "cudnnCreatePoolingDescriptor");
  library.bind(api.destroy_pooling, "cudnnDestroyPoolingDescriptor");
  library.bind(api.set_pooling, "cudnnSetPoolingNdDescriptor");
  library.bind(api.pool, "cudnnPoolingForward");
  library.bind(api.pool_backward, "cudnnPoolingBackward");
  library.bind(api.normalise, "cudnnBatchNormalizationForwardInference");
  library.bind(api.normalise_by_batch, "cudnnBatchNormalizationForwardTraining");
  library.bind(api.normalise_backward, "cudnnBatchNormalizationBackward");
  return api;
}

struct SharedHandle {
  std::mutex mutex;
  cudnnHandle_t handle = nullptr;
};

/// The handle lasts as long as the process.
SharedHandle& handle_of(int gpu) {
  static std::mutex mutex;
  static std::map<int, SharedHandle> handles;
  const std::scoped_lock lock(mutex);
  return handles[gpu];
}

}  // namespace

const Cudnn& Cudnn::get() {
  static const Cudnn api = load_cudnn();
  return api;
}

void check(cudnnStatus_t result, const char* action) {
  if (result == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> reason{};
  Cudnn::get().last_error(reason.data(), reason.size());
  const bool lacks_memory = result == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                            result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  fail(lacks_memory ? Code::resource_exhausted : Code::internal, "cuDNN could not {}: {} {}",
       action, Cudnn::get().name_status(result), reason.data());
}

CudnnLock::CudnnLock(int gpu) {
  SharedHandle& shared = handle_of(gpu);
  lock_ = std::unique_lock(shared.mutex);
  if (shared.handle == nullptr) {
    check(Cudnn::get().create(&handle_), "start");
    shared.handle = handle_;
  }
  handle_ = shared.handle;
}

CudnnLock::CudnnLock(const Stream& stream) : CudnnLock(stream.gpu()) {
  check(Cudnn::get().set_stream(handle_, stream.handle()), "take a stream");
}

cudnnDataType_t CudnnLayout::type_of(DType dtype) {
  if (dtype == DType::float32) return CUDNN_DATA_FLOAT;
  return dtype == DType::float16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

CudnnLayout CudnnLayout::images(DType dtype, const Shape& shape, bool channels_first) {
  const int last = shape.rank() - 1;
  const std::int64_t channels = shape[last];
  CudnnLayout layout{type_of(dtype),
                     {shape[0], channels},
                     {shape.elements(1, last + 1), channels_first ? shape.elements(1, last) : 1}};
  for (int axis = 1; axis < last; ++axis) {
    layout.dims.push_back(shape[axis]);
    layout.strides.push_back(shape.elements(axis + 1, last) * (channels_first ? 1 : channels));
  }
  return layout;
}

CudnnLayout CudnnLayout::by_channel(DType dtype, const Shape& shape, bool channels_first) {
  Ints dims(shape.rank(), 1);
  dims.back() = shape[shape.rank() - 1];
  return images(dtype, Shape(dims), channels_first);
}

CudnnLayout::Descriptor CudnnLayout::describe() const {
  const Cudnn& api = Cudnn::get();
  cudnnTensorDescriptor_t tensor = nullptr;
  check(api.create_tensor(&tensor), "describe a tensor");
  Descriptor owned(tensor, api.destroy_tensor);
  check(api.set_tensor(tensor, type, static_cast<int>(dims.size()),
                       std::vector<int>(dims.begin(), dims.end()).data(),
                       std::vector<int>(strides.begin(), strides.end()).data()),
        "describe a tensor");
  return owned;
}

}  // namespace troupe::cuda
