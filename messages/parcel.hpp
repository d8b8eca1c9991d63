#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "troupe/status.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

/// What a link carries: tensors, and enough for the receiver to know what they are for.
struct Parcel {
  std::uint64_t key = 0;
  std::string note;
  std::vector<Tensor> tensors;
  /// It does not travel. A link drops it once the parcel has been written. On a parcel that has
  /// come over a paced link, it holds the sender's credit.
  std::shared_ptr<void> receipt;
  /// Set by the receiving link if it had no room for the tensors, and has dropped them.
  Status refusal;
};

}  // namespace troupe
