#pragma once

#include "devices/cpu/gemm/microkernels/microkernels.hpp"

// The functions of microkernels.hpp for one vector width. Channel counts must be a multiple of it.
#define TROUPE_DECLARE_LOOPS                          \
  decltype(avx::multiply) multiply;                   \
  decltype(avx::depthwise) depthwise;                 \
  decltype(avx::pool) pool;                           \
  decltype(avx::max_pool_gradient) max_pool_gradient; \
  decltype(avx::transform_filter) transform_filter;   \
  decltype(avx::transform_input) transform_input;     \
  decltype(avx::transform_output) transform_output;

/// AVX2's 8 lanes.
namespace troupe::cpu::avx::narrow {
TROUPE_DECLARE_LOOPS
}

/// AVX-512's 16 lanes.
namespace troupe::cpu::avx::wide {
TROUPE_DECLARE_LOOPS
}
