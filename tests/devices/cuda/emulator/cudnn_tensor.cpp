// The emulated cuDNN's handles and tensors.

#include "tests/devices/cuda/emulator/cudnn_tensor.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <mutex>

namespace {

using troupe::emulator::Element;

Element element_of(cudnnDataType_t type) {
  if (type == CUDNN_DATA_FLOAT) return Element::float32;
  return type == CUDNN_DATA_HALF ? Element::float16 : Element::bfloat16;
}

template <class Body>
void for_each_position(const cudnnTensorStruct& tensor, const Body& body) {
  const std::int64_t channels = tensor.dims[1];
  const std::int64_t pixels = tensor.elements() / channels;
  for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
    std::int64_t start = 0;
    std::int64_t rest = pixel;
    for (std::size_t axis = tensor.dims.size() - 1; axis > 1; rest /= tensor.dims[axis--]) {
      start += rest % tensor.dims[axis] * tensor.strides[axis];
    }
    start += rest * tensor.strides[0];
    for (std::int64_t c = 0; c < channels; ++c) {
      body((pixel * channels) + c, start + (c * tensor.strides[1]));
    }
  }
}

}  // namespace

bool cudnnTensorStruct::is_valid() const {
  if (dims.size() < 4 || dims.size() > 5 || strides.size() != dims.size() ||
      std::ranges::min(dims) < 1 || std::ranges::min(strides) < 1) {
    return false;
  }
  for (std::size_t i = 0; i < dims.size(); ++i) {
    for (std::size_t j = 0; j < dims.size(); ++j) {
      const bool is_inside = i != j && dims[i] > 1 && dims[j] > 1 && strides[i] <= strides[j];
      if (is_inside && strides[i] * dims[i] > strides[j]) return false;
    }
  }
  return type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
}

std::vector<double> cudnnTensorStruct::read(const void* data, bool as_tf32) const {
  std::vector<double> values(elements());
  for_each_position(*this, [&](std::int64_t index, std::int64_t position) {
    const float value = troupe::emulator::load(element_of(type), data, position);
    values[index] = as_tf32 ? troupe::emulator::to_tf32(value) : value;
  });
  return values;
}

void cudnnTensorStruct::write(void* data, const std::vector<double>& values) const {
  for_each_position(*this, [&](std::int64_t index, std::int64_t position) {
    troupe::emulator::store(element_of(type), data, position, values[index]);
  });
}

void troupe::emulator::Windows::for_each(
    const CudnnTensor& input, const CudnnTensor& output,
    const std::function<void(std::int64_t, std::span<const Tap>)>& body) const {
  const std::int64_t area = output.elements(2);
  for (std::int64_t pixel = 0; pixel < output.dims[0] * area; ++pixel) {
    std::vector<Tap> taps{{0, pixel / area}};
    for (int axis = 0; axis < std::ssize(size); ++axis) {
      const std::int64_t place = pixel / output.elements(axis + 3) % output.dims[axis + 2];
      const std::int64_t extent = input.dims[axis + 2];
      std::vector<Tap> finer;
      for (const Tap tap : taps) {
        for (std::int64_t i = 0; i < size[axis]; ++i) {
          const std::int64_t at = (place * strides[axis]) - padding[axis] + (i * dilations[axis]);
          if (at < 0 || at >= extent) continue;
          finer.push_back({(tap.index * size[axis]) + i, (tap.pixel * extent) + at});
        }
      }
      taps = std::move(finer);
    }
    body(pixel, taps);
  }
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  static std::mutex mutex;
  static std::deque<cudnnContext> handles;
  const std::scoped_lock lock(mutex);
  *handle = &handles.emplace_back();
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_NOT_SUPPORTED ? "not supported" : "bad parameter";
}

void cudnnGetLastErrorString(char* message, size_t max_size) {
  std::snprintf(message, max_size, "in the emulator");
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  *tensor = new cudnnTensorStruct;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  delete tensor;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int* dims, const int* strides) {
  *tensor = {type, {dims, dims + rank}, {strides, strides + rank}};
  return tensor->is_valid() ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
