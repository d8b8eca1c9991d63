#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "troupe/tensor.hpp"

namespace troupe {

/// What a link carries: tensors, and enough for the receiver to know what they are for.
struct Parcel {
  std::uint64_t key = 0;
  std::string note;
  std::vector<Tensor> tensors;
};

}  // namespace troupe
