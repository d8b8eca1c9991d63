#pragma once

#include "devices/cpu/kernels.hpp"

// One function for each file of kernels. Only the device includes this.
namespace troupe::cpu {

KernelTable cast_kernels();
KernelTable checks_kernels();
KernelTable complex_parts_kernels();
KernelTable convolution_kernels();
KernelTable cross_kernels();
KernelTable elementwise_kernels();
KernelTable indexing_kernels();
KernelTable linear_kernels();
KernelTable pooling_kernels();
KernelTable quantization_kernels();
KernelTable random_kernels();
KernelTable reduction_kernels();
KernelTable scan_kernels();
KernelTable softmax_kernels();

// clang-format off
inline constexpr std::array kernel_tables{
    cast_kernels,
    checks_kernels,
    complex_parts_kernels,
    convolution_kernels,
    cross_kernels,
    elementwise_kernels,
    indexing_kernels,
    linear_kernels,
    pooling_kernels,
    quantization_kernels,
    random_kernels,
    reduction_kernels,
    scan_kernels,
    softmax_kernels,
};
// clang-format on

}  // namespace troupe::cpu
