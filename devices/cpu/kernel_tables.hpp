#pragma once

#include "devices/cpu/kernels.hpp"

// One function for each file of kernels. Only the device includes this.
namespace troupe::cpu {

KernelTable convolution_kernels();
KernelTable indexing_kernels();
KernelTable linear_kernels();
KernelTable pooling_kernels();
KernelTable random_kernels();
KernelTable reduction_kernels();
KernelTable softmax_kernels();
KernelTable typed_elementwise_kernels();

// clang-format off
inline constexpr std::array kernel_tables{
    convolution_kernels,
    indexing_kernels,
    linear_kernels,
    pooling_kernels,
    random_kernels,
    reduction_kernels,
    softmax_kernels,
    typed_elementwise_kernels,
};
// clang-format on

}  // namespace troupe::cpu
