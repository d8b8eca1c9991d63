#pragma once

#include <cstddef>

namespace troupe {

struct CudaOptions {
  /// The memory limit for each GPU, in bytes. 0 means no limit.
  std::size_t memory_limit = 0;
  /// Whether sequences of kernels are launched as CUDA graphs.
  bool uses_graphs = true;
};

}  // namespace troupe
