#pragma once

#include <future>

#include "devices/core/interconnect.hpp"
#include "devices/cuda/nccl/nccl.hpp"

namespace troupe::cuda {

struct NcclRankInfo {
  int gpu = 0;
  ncclUniqueId id{};
  int rank = 0;
  int size = 0;
};

struct StartedCommunicator {
  /// Accepts only an NcclCollective that was prepared on its GPU.
  std::unique_ptr<Communicator> communicator;
  /// Becomes ready once the communicator has been destroyed and has released the GPU.
  std::future<void> released;
};

/// Returns before the communicator has connected to its peers.
StartedCommunicator start_communicator(const NcclRankInfo& rank_info);

}  // namespace troupe::cuda
