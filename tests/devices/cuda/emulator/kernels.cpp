#include "devices/cuda/kernels/builtin_kernels.cu"
#include "devices/cuda/kernels/channelwise.cu"
#include "devices/cuda/primitives/sort.cu"
