// The emulated cuDNN's poolings and batch norms.

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/devices/cuda/emulator/cudnn_tensor.hpp"
#include "tests/devices/cuda/emulator/stream.hpp"

using troupe::emulator::CudnnTensor;
using troupe::emulator::enqueue;
using troupe::emulator::Windows;

struct cudnnPoolingStruct {
  bool takes_maximum = false;
  Windows windows;
};

namespace {

using Values = std::vector<double>;
using Taps = std::span<const Windows::Tap>;

constexpr cudnnStatus_t success = CUDNN_STATUS_SUCCESS;
constexpr cudnnStatus_t bad = CUDNN_STATUS_BAD_PARAM;

bool overwrites(const void* alpha, const void* beta) {
  return *static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0;
}

/// The output may have any size at which each window holds a pixel.
bool fits(const Windows& windows, const CudnnTensor& x, const CudnnTensor& y) {
  if (x.dims.size() != windows.size.size() + 2 || y.dims.size() != x.dims.size()) return false;
  for (std::size_t i = 0; i < windows.size.size(); ++i) {
    if ((y.dims[i + 2] - 1) * windows.strides[i] >= x.dims[i + 2] + windows.padding[i])
      return false;
  }
  return x.type == y.type && x.dims[0] == y.dims[0] && x.dims[1] == y.dims[1];
}

bool fits(cudnnBatchNormMode_t mode, const CudnnTensor& x, const CudnnTensor& y,
          const CudnnTensor& by_channel, double epsilon) {
  return mode == CUDNN_BATCHNORM_SPATIAL && x == y && by_channel.type == CUDNN_DATA_FLOAT &&
         by_channel.dims.size() == x.dims.size() && by_channel.dims[1] == x.dims[1] &&
         by_channel.elements() == x.dims[1] && epsilon >= CUDNN_BN_MIN_EPSILON;
}

/// The sum over each channel of `term(index, channel)`, times `factor`.
template <class Term>
Values channel_sums(const CudnnTensor& images, double factor, const Term& term) {
  Values sums(images.dims[1]);
  const std::int64_t count = images.elements();
  for (std::int64_t i = 0; i < count; ++i)
    sums[i % sums.size()] += factor * term(i, i % sums.size());
  return sums;
}

double share_of_a_pixel(const CudnnTensor& images) {
  return static_cast<double>(images.dims[1]) / static_cast<double>(images.elements());
}

Values normalised(Values x, const Values& scale, const Values& offset, const Values& mean,
                  const Values& variance, double epsilon) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t c = i % scale.size();
    x[i] = ((x[i] - mean[c]) * scale[c] / std::sqrt(variance[c] + epsilon)) + offset[c];
  }
  return x;
}

}  // namespace

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* pooling) {
  *pooling = new cudnnPoolingStruct;
  return success;
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t pooling) {
  delete pooling;
  return success;
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t pooling, cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t nans, int rank, const int* size,
                                          const int* padding, const int* strides) {
  const bool takes_maximum = mode == CUDNN_POOLING_MAX_DETERMINISTIC;
  if ((!takes_maximum && mode != CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING) ||
      nans != CUDNN_NOT_PROPAGATE_NAN || rank < 2 || rank > 3) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  for (int i = 0; i < rank; ++i) {
    if (padding[i] < 0 || padding[i] >= size[i] || strides[i] < 1) return bad;
  }
  *pooling = {takes_maximum,
              {{size, size + rank},
               {padding, padding + rank},
               {strides, strides + rank},
               CudnnTensor::Ints(rank, 1)}};
  return success;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t described,
                                  const void* alpha, cudnnTensorDescriptor_t x_layout,
                                  const void* x, const void* beta, cudnnTensorDescriptor_t y_layout,
                                  void* y) {
  if (!overwrites(alpha, beta) || !fits(described->windows, *x_layout, *y_layout)) return bad;
  enqueue(handle->stream, [pooling = *described, in = *x_layout, out = *y_layout, x, y] {
    const Values images = in.read(x);
    const std::int64_t channels = in.dims[1];
    Values pooled(out.elements(), pooling.takes_maximum ? std::numeric_limits<float>::lowest() : 0);
    pooling.windows.for_each(in, out, [&](std::int64_t pixel, Taps taps) {
      for (const Windows::Tap tap : taps) {
        for (std::int64_t c = 0; c < channels; ++c) {
          double& result = pooled[(pixel * channels) + c];
          const double value = images[(tap.pixel * channels) + c];
          result = pooling.takes_maximum ? std::max(result, value)
                                         : result + (value / static_cast<double>(taps.size()));
        }
      }
    });
    out.write(y, pooled);
  });
  return success;
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t described,
                                   const void* alpha, cudnnTensorDescriptor_t y_layout,
                                   const void* y, cudnnTensorDescriptor_t dy_layout, const void* dy,
                                   cudnnTensorDescriptor_t x_layout, const void* x,
                                   const void* beta, cudnnTensorDescriptor_t dx_layout, void* dx) {
  if (!overwrites(alpha, beta) || !fits(described->windows, *x_layout, *y_layout) ||
      *x_layout != *dx_layout || *y_layout != *dy_layout) {
    return bad;
  }
  enqueue(handle->stream, [pooling = *described, in = *x_layout, out = *y_layout, x, y, dx, dy] {
    const Values images = in.read(x);
    const Values pooled = out.read(y);
    const Values gradient = out.read(dy);
    const std::int64_t channels = in.dims[1];
    Values result(images.size());
    pooling.windows.for_each(in, out, [&](std::int64_t pixel, Taps taps) {
      for (std::int64_t from = pixel * channels; from < (pixel + 1) * channels; ++from) {
        for (const Windows::Tap tap : taps) {
          const std::int64_t to = (tap.pixel * channels) + (from % channels);
          if (!pooling.takes_maximum) {
            result[to] += gradient[from] / static_cast<double>(taps.size());
          } else if (images[to] == pooled[from]) {
            result[to] += gradient[from];
            break;
          }
        }
      }
    });
    in.write(dx, result);
  });
  return success;
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_layout, const void* x, cudnnTensorDescriptor_t y_layout, void* y,
    cudnnTensorDescriptor_t by_channel, const void* scale, const void* offset, const void* mean,
    const void* variance, double epsilon) {
  if (!overwrites(alpha, beta) || !fits(mode, *x_layout, *y_layout, *by_channel, epsilon))
    return bad;
  enqueue(handle->stream, [=, images = *x_layout, each = *by_channel] {
    images.write(y, normalised(images.read(x), each.read(scale), each.read(offset), each.read(mean),
                               each.read(variance), epsilon));
  });
  return success;
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t x_layout, const void* x, cudnnTensorDescriptor_t y_layout, void* y,
    cudnnTensorDescriptor_t by_channel, const void* scale, const void* offset, double weight,
    void* running_mean, void* running_variance, double epsilon, void* saved_mean,
    void* saved_inverse) {
  if (!overwrites(alpha, beta) || !fits(mode, *x_layout, *y_layout, *by_channel, epsilon))
    return bad;
  if (saved_mean != nullptr || saved_inverse != nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  enqueue(handle->stream, [=, images = *x_layout, each = *by_channel] {
    const Values values = images.read(x);
    const double share = share_of_a_pixel(images);
    const Values mean = channel_sums(images, share, [&](auto i, auto) { return values[i]; });
    const Values variance = channel_sums(
        images, share, [&](auto i, auto c) { return std::pow(values[i] - mean[c], 2); });
    images.write(y,
                 normalised(values, each.read(scale), each.read(offset), mean, variance, epsilon));
    const auto blend = [&](void* running, const Values& batch, double factor) {
      Values blended = each.read(running);
      for (std::size_t c = 0; c < batch.size(); ++c) {
        blended[c] = ((1 - weight) * blended[c]) + (weight * batch[c] * factor);
      }
      each.write(running, blended);
    };
    blend(running_mean, mean, 1);
    blend(running_variance, variance, 1 / (1 - share));
  });
  return success;
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    const void* channel_alpha, const void* channel_beta, cudnnTensorDescriptor_t x_layout,
    const void* x, cudnnTensorDescriptor_t dy_layout, const void* dy,
    cudnnTensorDescriptor_t dx_layout, void* dx, cudnnTensorDescriptor_t by_channel,
    const void* scale, void* scale_gradient, void* offset_gradient, double epsilon,
    const void* saved_mean, const void* saved_inverse) {
  if (!overwrites(alpha, beta) || !overwrites(channel_alpha, channel_beta) ||
      !fits(mode, *x_layout, *dy_layout, *by_channel, epsilon) || *x_layout != *dx_layout) {
    return bad;
  }
  enqueue(handle->stream, [=, images = *x_layout, each = *by_channel] {
    const Values values = images.read(x);
    const Values mean = each.read(saved_mean);
    const Values inverse = each.read(saved_inverse);
    const Values scales = each.read(scale);
    Values gradient = images.read(dy);
    const auto standard = [&](std::size_t i, std::size_t c) {
      return (values[i] - mean[c]) * inverse[c];
    };
    const Values by_offset = channel_sums(images, 1, [&](auto i, auto) { return gradient[i]; });
    const Values by_scale =
        channel_sums(images, 1, [&](auto i, auto c) { return gradient[i] * standard(i, c); });
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t c = i % mean.size();
      gradient[i] -= (by_offset[c] + (standard(i, c) * by_scale[c])) * share_of_a_pixel(images);
      gradient[i] *= scales[c] * inverse[c];
    }
    images.write(dx, gradient);
    each.write(scale_gradient, by_scale);
    each.write(offset_gradient, by_offset);
  });
  return success;
}
