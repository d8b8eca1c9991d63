#pragma once

#include <cudnn.h>

#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "tests/devices/cuda/emulator/elements.hpp"

// What the parts of the emulated cuDNN share.
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

/// The axes are [batch, channels, spatial...].
struct cudnnTensorStruct {
  using Ints = std::vector<std::int64_t>;

  cudnnDataType_t type = CUDNN_DATA_DOUBLE;
  Ints dims;
  Ints strides;

  bool operator==(const cudnnTensorStruct&) const = default;

  std::int64_t elements(int first = 0) const {
    return std::reduce(dims.begin() + first, dims.end(), std::int64_t{1}, std::multiplies());
  }
  /// Whether it has floats, four or five axes, and no overlaps.
  bool is_valid() const;
  /// The values in the order [batch, spatial..., channels].
  std::vector<double> read(const void* data, bool as_tf32 = false) const;
  void write(void* data, const std::vector<double>& values) const;
};

namespace troupe::emulator {

using CudnnTensor = cudnnTensorStruct;

/// Lists have one entry for each spatial axis.
struct Windows {
  CudnnTensor::Ints size;
  CudnnTensor::Ints padding;
  CudnnTensor::Ints strides;
  CudnnTensor::Ints dilations;

  struct Tap {
    /// Within the window, and within the whole batch of images.
    std::int64_t index;
    std::int64_t pixel;
  };

  /// Calls `body` for each pixel of `output`, with the taps of its window that lie on `input`.
  void for_each(const CudnnTensor& input, const CudnnTensor& output,
                const std::function<void(std::int64_t, std::span<const Tap>)>& body) const;
};

}  // namespace troupe::emulator
