#pragma once

#include "devices/core/interconnect.hpp"
#include "devices/cuda/nccl/nccl.hpp"
#include "devices/cuda/runtime/event.hpp"
#include "devices/cuda/runtime/stream.hpp"

namespace troupe::cuda {

/// A collective as NCCL calls. It keeps their buffers alive.
class NcclCollective final : public PreparedCollective {
 public:
  /// Whether NCCL gives what the host would, up to rounding.
  static bool is_supported(const Collective& request);

  /// The kernels that compute the request's value must already be on `stream`.
  NcclCollective(Interconnect& owner, const Collective& request, Stream& stream);

  /// Queues the collective on `stream`, after those kernels. The communicator may then be in
  /// progress.
  void launch(ncclComm_t communicator, int root, cudaStream_t stream) const;

 private:
  void launch_all_to_all(ncclComm_t communicator, cudaStream_t stream) const;
  /// The result's memory, which is writable because nobody else has seen it yet.
  std::byte* target() const { return Buffer::of(result).data(); }

  Collective request_;
  /// Recorded after the value's kernels and the result's allocation.
  Event ready_;
};

}  // namespace troupe::cuda
