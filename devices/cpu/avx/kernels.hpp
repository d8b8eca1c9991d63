#pragma once

#include "devices/kernel.hpp"
#include "devices/ops/linear.hpp"
#include "devices/ops/window.hpp"

// Float32 kernels on images with their channels last. Each factory returns null for a case that it
// leaves to oneDNN.
namespace troupe::cpu::avx {

/// Whether this processor has AVX2 or AVX-512. Otherwise nothing here may be called.
bool is_usable();

KernelPtr single_product(const Operation& op, const MatrixProduct& product);
KernelPtr batch_of_products(const Operation& op, const MatrixProduct& shape);
KernelPtr attention(const Operation& op);
KernelPtr convolution(const Operation& op, const Convolution& geometry);
bool suits_separable(const Operation& op);
KernelPtr separable(const Operation& op);
KernelPtr pooling(const Window& window, bool takes_maximum);
KernelPtr max_pooling_gradient(const Window& window);

}  // namespace troupe::cpu::avx
