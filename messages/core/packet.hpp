#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "troupe/status.hpp"
#include "troupe/tensor.hpp"

namespace troupe {

/// What a link carries: tensors, and a key and a header that tell the receiver what they are for.
struct Packet {
  std::uint64_t key = 0;
  std::string header;
  std::vector<Tensor> tensors;
  /// The keepalive is not sent. The link drops it once the packet has been written. On a packet
  /// that has arrived over a paced link, it holds the sender's credit.
  std::shared_ptr<void> keepalive;
  /// Set by the receiving link if it had no room for the tensors, and has dropped them.
  Status drop_status;
};

}  // namespace troupe
