#include "devices/cuda/elementwise.cu"
#include "devices/cuda/rearrange.cu"
#include "devices/cuda/reduction.cu"
#include "devices/cuda/softmax.cu"
