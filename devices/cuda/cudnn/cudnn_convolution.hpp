#pragma once

#include "devices/core/kernel.hpp"
#include "devices/cuda/runtime/stream.hpp"
#include "devices/ops/math/matmul.hpp"
#include "devices/ops/nn/window.hpp"

namespace troupe::cuda {

/// The kernel takes the inputs of TensorFlow's op, but the filter is stored as if it were a batch
/// of images, one for each output channel. Both sides of an image are padded by `pad_before`.
KernelPtr cudnn_convolution(const Convolution& convolution, DType dtype, const Epilogue& epilogue,
                            const StreamPtr& stream);

}  // namespace troupe::cuda
