#pragma once

#include <cstddef>

namespace troupe {

struct CudaOptions {
  /// For each card, in bytes. 0 is none.
  std::size_t memory_limit = 0;
  /// Whether stretches of kernels are replayed as CUDA graphs.
  bool uses_graphs = true;
};

}  // namespace troupe
