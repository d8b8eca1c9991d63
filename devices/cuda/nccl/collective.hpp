#pragma once

#include "devices/core/interconnect.hpp"
#include "devices/cuda/nccl/nccl.hpp"
#include "devices/cuda/runtime/event.hpp"
#include "devices/cuda/runtime/stream.hpp"

namespace troupe::cuda {

/// A collective as NCCL's calls. It keeps their memory.
class NcclCollective final : public PreparedCollective {
 public:
  /// Whether NCCL gives what the host would, up to rounding.
  static bool can_carry(const Collective& request);

  /// `stream` has the work on the request's value.
  NcclCollective(Interconnect& carrier, const Collective& request, Stream& stream);

  /// Queues it on `stream`, behind that work. The communicator may then be in progress.
  void launch(ncclComm_t communicator, int root, cudaStream_t stream) const;

 private:
  void launch_all_to_all(ncclComm_t communicator, cudaStream_t stream) const;
  /// NCCL's view of the result, which nobody else has seen yet.
  std::byte* target() const { return Buffer::of(result).data(); }

  Collective request_;
  /// Follows the value's kernels and the result's allocation.
  Event ready_;
};

}  // namespace troupe::cuda
