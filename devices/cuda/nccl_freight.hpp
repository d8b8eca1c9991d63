#pragma once

#include "devices/cuda/event.hpp"
#include "devices/cuda/nccl.hpp"
#include "devices/cuda/stream.hpp"
#include "devices/interconnect.hpp"

namespace troupe::cuda {

/// A collective as NCCL's calls. It keeps their memory.
class NcclFreight final : public Freight {
 public:
  /// Whether NCCL gives what the host would, up to rounding.
  static bool can_carry(const Collective& request);

  /// `stream` has the work on the request's value.
  NcclFreight(Interconnect& carrier, const Collective& request, Stream& stream);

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
