#pragma once

#include <future>

#include "devices/core/interconnect.hpp"
#include "devices/cuda/nccl/nccl.hpp"

namespace troupe::cuda {

struct NcclSeat {
  int card = 0;
  ncclUniqueId id{};
  int rank = 0;
  int size = 0;
};

struct StartedCommunicator {
  /// It takes only NcclCollective of its card.
  std::unique_ptr<Communicator> communicator;
  /// Ready once the communicator has been destroyed, and has left the card.
  std::future<void> gone;
};

/// Returns before the communicator has met its peers.
StartedCommunicator start_communicator(const NcclSeat& seat);

}  // namespace troupe::cuda
