#pragma once

#include "devices/cuda/kernels/builtin_kernels.hpp"
#include "devices/cuda/primitives/divisor.hpp"
#include "devices/ops/schema/strided_view.hpp"

namespace troupe::cuda {

/// Maps an index to its position in a non-empty StridedView, in 32-bit arithmetic.
class StridedIndexer {
 public:
  StridedIndexer() = default;
  explicit StridedIndexer(const StridedView& view)
      : offset_(static_cast<int>(view.offset)), rank_(view.rank) {
    for (int i = 0; i < rank_; ++i) {
      axes_.at(i) = {Divisor(view.axes[i].size), static_cast<int>(view.axes[i].stride)};
    }
  }

  __device__ int position(unsigned index) const {
    int result = offset_;
    for (int i = rank_ - 1; i > 0; --i) {
      result += static_cast<int>(axes_[i].size.take_remainder(index)) * axes_[i].stride;
    }
    return result + (static_cast<int>(index) * axes_[0].stride);
  }

 private:
  struct Axis {
    Divisor size;
    int stride;
  };

  int offset_ = 0;
  int rank_ = 1;
  std::array<Axis, max_copy_rank> axes_{};
};

}  // namespace troupe::cuda
