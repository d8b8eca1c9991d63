#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <array>
#include <cmath>
#include <limits>

#include "devices/cuda/kernels/channelwise.hpp"
#include "devices/cuda/primitives/launch.cuh"
#include "devices/ops/schema/host_device.hpp"

namespace troupe::cuda {
namespace {

/// Neighbouring channels, which one thread loads and stores with one instruction.
template <class T, int Width>
struct alignas(sizeof(T) * Width) Channels {
  using Element = T;
  static constexpr int width = Width;

  std::array<T, Width> values;

  TROUPE_HOST_DEVICE float operator[](int i) const { return static_cast<float>(values[i]); }
};

/// Calls `make` with the widest Channels that divide `channels`.
template <class Make>
KernelPtr for_channels(DType dtype, std::int64_t channels, const Make& make) {
  const bool wide = channels % 4 == 0;
  if (dtype == DType::float32)
    return wide ? make(Channels<float, 4>()) : make(Channels<float, 1>());
  if (dtype == DType::float16) {
    return wide ? make(Channels<__half, 4>()) : make(Channels<__half, 1>());
  }
  return wide ? make(Channels<__nv_bfloat16, 4>()) : make(Channels<__nv_bfloat16, 1>());
}

/// Applies an epilogue. Positions count groups of channels, in 32 bits, which divide far faster.
template <class Group>
struct EpilogueWriter {
  using Sums = std::array<float, Group::width>;

  EpilogueWriter(const Epilogue& epilogue, std::int64_t channels, const KernelCall& call)
      : groups(static_cast<unsigned>(channels / Group::width)),
        bias(epilogue.bias ? call.input<Group>(Epilogue::bias_input) : nullptr),
        residual(epilogue.residual ? call.input<Group>(epilogue.residual_input()) : nullptr),
        output(call.output<Group>()) {
    if (epilogue.activation != Epilogue::Activation::none) lowest = 0;
    if (epilogue.activation == Epilogue::Activation::relu6) highest = 6;
  }

  TROUPE_HOST_DEVICE static void add(Sums& sums, Group group) {
    for (int i = 0; i < Group::width; ++i) sums[i] += group[i];
  }

  TROUPE_HOST_DEVICE void write(unsigned position, Sums sums) const {
    if (bias != nullptr) add(sums, bias[position % groups]);
    if (residual != nullptr) add(sums, residual[position]);
    Group result;
    for (int i = 0; i < Group::width; ++i) {
      const float floored = sums[i] < lowest ? lowest : sums[i];
      result.values[i] =
          static_cast<typename Group::Element>(floored > highest ? highest : floored);
    }
    output[position] = result;
  }

  TROUPE_HOST_DEVICE void operator()(std::int64_t position) const {
    Sums sums{};
    add(sums, output[position]);
    write(static_cast<unsigned>(position), sums);
  }

  unsigned groups;
  const Group* bias;
  const Group* residual;
  Group* output;
  float lowest = -std::numeric_limits<float>::infinity();
  float highest = std::numeric_limits<float>::infinity();
};

/// A convolution's geometry along one axis. Coordinates are unsigned, so one before the image wraps
/// around and fails the same bounds check as one after it.
struct AxisGeometry {
  AxisGeometry(const Window& window, int axis)
      : extent(static_cast<unsigned>(window.input[axis + 1])),
        outputs(static_cast<unsigned>(window.output[axis + 1])),
        taps(static_cast<unsigned>(window.size[axis])),
        stride(static_cast<unsigned>(window.strides[axis])),
        dilation(static_cast<unsigned>(window.dilations[axis])),
        padding(static_cast<unsigned>(window.pad_before[axis])) {}

  unsigned extent;
  unsigned outputs;
  unsigned taps;
  unsigned stride;
  unsigned dilation;
  unsigned padding;
};

template <class Group>
struct DepthwiseWindow {
  AxisGeometry down;
  AxisGeometry across;
  const Group* images;
  const Group* filter;
  EpilogueWriter<Group> writer;

  TROUPE_HOST_DEVICE void operator()(std::int64_t index) const {
    const auto position = static_cast<unsigned>(index);
    const unsigned groups = writer.groups;
    const unsigned group = position % groups;
    const unsigned pixel = position / groups;
    const unsigned row = pixel / across.outputs;
    const unsigned image_top = row / down.outputs * down.extent;
    const unsigned top = (row % down.outputs * down.stride) - down.padding;
    const unsigned first = (pixel % across.outputs * across.stride) - across.padding;
    typename EpilogueWriter<Group>::Sums sums{};
    for (unsigned i = 0, y = top; i < down.taps; ++i, y += down.dilation) {
      if (y >= down.extent) continue;
      for (unsigned j = 0, x = first; j < across.taps; ++j, x += across.dilation) {
        if (x >= across.extent) continue;
        const Group values = images[((((image_top + y) * across.extent) + x) * groups) + group];
        const Group weights = filter[(((i * across.taps) + j) * groups) + group];
        for (int k = 0; k < Group::width; ++k) sums[k] += values[k] * weights[k];
      }
    }
    writer.write(position, sums);
  }
};

struct StatisticsWriter {
  bool is_training;
  float momentum;
  /// The factor from the unbiased variance to the batch's biased variance.
  float correction;
  const float* given_mean;
  const float* given_variance;
  float* running_mean;
  float* running_variance;
  float* mean;
  float* variance;
  /// Null before FusedBatchNormV3.
  float* unused;

  TROUPE_HOST_DEVICE float blend(const float* before, std::int64_t c, float value) const {
    return momentum == 1 ? value : ((1 - momentum) * before[c]) + (momentum * value);
  }

  TROUPE_HOST_DEVICE void operator()(std::int64_t c) const {
    if (c == 0 && unused != nullptr) *unused = 0;
    if (is_training) {
      running_mean[c] = blend(given_mean, c, mean[c]);
      running_variance[c] = blend(given_variance, c, variance[c]);
      variance[c] *= correction;
    } else {
      running_mean[c] = mean[c] = given_mean[c];
      running_variance[c] = variance[c] = given_variance[c];
    }
  }
};

struct DeviationInverter {
  const float* variance;
  float epsilon;
  float* out;

  TROUPE_HOST_DEVICE void operator()(std::int64_t c) const {
    out[c] = 1 / std::sqrt(variance[c] + epsilon);
  }
};

template <class Group>
KernelPtr epilogue_after(KernelPtr kernel, const Epilogue& epilogue, const Shape& shape,
                         const StreamPtr& stream) {
  const Kernel::Needs needs = kernel->needs();
  return make_kernel(
      [kernel = std::move(kernel), epilogue, shape, stream](const KernelCall& call) {
        kernel->run(call);
        launch(*stream, shape.elements() / Group::width,
               EpilogueWriter<Group>(epilogue, shape[shape.rank() - 1], call));
      },
      needs);
}

template <class Group>
KernelPtr depthwise_by(const Window& window, const Epilogue& epilogue, const StreamPtr& stream) {
  return make_kernel([window, epilogue, stream](const KernelCall& call) {
    launch(*stream, window.output.elements() / Group::width,
           DepthwiseWindow<Group>{AxisGeometry(window, 0), AxisGeometry(window, 1),
                                  call.input<Group>(0), call.input<Group>(1),
                                  EpilogueWriter<Group>(epilogue, window.out_channels(), call)});
  });
}

}  // namespace

KernelPtr followed_by(KernelPtr kernel, const Epilogue& epilogue, const TensorType& output,
                      const StreamPtr& stream) {
  if (!epilogue.bias && !epilogue.residual && epilogue.activation == Epilogue::Activation::none) {
    return kernel;
  }
  return for_channels(output.dtype, output.shape[output.shape.rank() - 1], [&](auto group) {
    return epilogue_after<decltype(group)>(std::move(kernel), epilogue, output.shape, stream);
  });
}

KernelPtr depthwise(const Window& window, const Epilogue& epilogue, DType dtype,
                    const StreamPtr& stream) {
  return for_channels(dtype, window.out_channels(), [&](auto group) {
    return depthwise_by<decltype(group)>(window, epilogue, stream);
  });
}

void write_statistics(const BatchNorm& norm, const KernelCall& call, const Stream& stream) {
  const auto count = static_cast<double>(norm.outer * norm.inner);
  launch(stream, norm.channels,
         StatisticsWriter{norm.is_training, norm.momentum, static_cast<float>((count - 1) / count),
                          call.input<float>(norm.mean), call.input<float>(norm.variance),
                          call.output<float>(1), call.output<float>(2), call.output<float>(3),
                          call.output<float>(4),
                          call.outputs.size() > 5 ? call.output<float>(5) : nullptr});
}

void invert_deviations(const BatchNorm& norm, const float* variance, float* out,
                       const Stream& stream) {
  launch(stream, norm.channels, DeviationInverter{variance, norm.epsilon, out});
}

}  // namespace troupe::cuda
