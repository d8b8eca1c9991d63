#pragma once

#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/math/matmul.hpp"
#include "devices/ops/nn/normalisation.hpp"
#include "devices/ops/nn/window.hpp"

// The per-channel kernels that complement cuBLASLt and cuDNN. Tensors have fewer than 2^31
// elements.
namespace troupe::cuda {

/// Runs `kernel`, and then `epilogue` over its output, whose last axis is the channels.
KernelPtr followed_by(KernelPtr kernel, const Epilogue& epilogue, const TensorType& output,
                      const StreamPtr& stream);

/// A convolution of NHWC images with one filter for each channel. It is bound by memory, and cuDNN
/// would need further passes for uneven padding and for Relu6.
KernelPtr depthwise(const Window& window, const Epilogue& epilogue, DType dtype,
                    const StreamPtr& stream);

/// Writes the outputs of a batch norm other than its images. In training, the fourth and the fifth
/// must hold the batch's mean and its unbiased variance.
void write_statistics(const BatchNorm& norm, const KernelCall& call, const Stream& stream);

/// out = 1 / sqrt(variance + epsilon), for each channel.
void invert_deviations(const BatchNorm& norm, const float* variance, float* out,
                       const Stream& stream);

}  // namespace troupe::cuda
