#include "devices/cuda/channelwise.cu"
#include "devices/cuda/own_kernels.cu"
#include "devices/cuda/sort.cu"
