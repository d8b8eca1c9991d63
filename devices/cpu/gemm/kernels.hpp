#pragma once

#include "devices/core/kernel.hpp"
#include "devices/cpu/gemm/microkernels/microkernels.hpp"
#include "devices/ops/math/matmul.hpp"
#include "devices/ops/nn/window.hpp"

// Troupe's own float32 kernels for matmuls, and for convolutions and pooling with channels last.
// Each factory returns null for a case that it leaves to oneDNN.
namespace troupe::cpu::avx {

KernelPtr single_matmul(const Operation& op, const MatMulDims& gemm);
KernelPtr batched_matmul(const Operation& op, const MatMulDims& shape);
KernelPtr attention(const Operation& op);
KernelPtr convolution(const Operation& op, const Convolution& geometry);
bool suits_separable(const Operation& op);
KernelPtr separable(const Operation& op);
KernelPtr pooling(const Window& window, bool takes_maximum);
KernelPtr max_pooling_gradient(const Window& window);

}  // namespace troupe::cpu::avx
