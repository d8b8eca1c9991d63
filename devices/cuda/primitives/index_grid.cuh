#pragma once

#include <algorithm>

#include "devices/cuda/primitives/typed_arrays.cuh"
#include "troupe/shape.hpp"

namespace troupe::cuda {

/// The leading dimensions of a tensor, which coordinates run over.
class IndexGrid {
 public:
  explicit IndexGrid(const Shape& shape) : rank_(shape.rank()) {
    std::copy(shape.begin(), shape.end(), sizes_.begin());
  }

  /// The row that the `i`th coordinates name, or -1 if they are outside.
  __device__ std::int64_t row(const InputArray& coordinates, std::int64_t i) const {
    std::int64_t position = 0;
    for (int axis = 0; axis < rank_; ++axis) {
      const std::int64_t index = coordinates.index_below(sizes_[axis], (i * rank_) + axis);
      if (index < 0) return -1;
      position = (position * sizes_[axis]) + index;
    }
    return position;
  }

 private:
  int rank_;
  std::array<std::int64_t, Shape::max_rank> sizes_{};
};

}  // namespace troupe::cuda
